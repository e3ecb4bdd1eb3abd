#pragma once

#include <optional>
#include <string>
#include <vector>

#include "checkpoint/checkpoint.h"

/// The checkpoints in a run's folder. Readers take no lock, and survive rotation by a running trainer.
namespace resnet {

/// Keys of `CheckpointInfo::progress`. By the first two a checkpoint points at others; either may be absent.
inline constexpr const char* kModelStepKey = "scored_step";  ///< the run's model when it was saved
inline constexpr const char* kBestStepKey = "best_step";     ///< with the best score so far
inline constexpr const char* kFinishedKey = "finished";
inline constexpr const char* kValidationFingerprintKey = "validation_fingerprint";

/// `dir`/model-`step`.safetensors
std::string checkpoint_path(const std::string& dir, int64_t step);

/// The step in the name of such a file.
std::optional<int64_t> step_of_checkpoint(const std::string& path);

/// Ascending. Empty if the folder is missing.
std::vector<int64_t> checkpoint_steps(const std::string& dir);

/// The step that was the run's model when `checkpoint` was saved.
int64_t model_named_by(const CheckpointInfo& checkpoint);

/// To resume from: the newest checkpoint that can be read, with a notice for each newer one that is damaged.
/// Nothing if there is none at all; an Error if all are damaged or the newest needs a newer release.
std::optional<Checkpoint> newest_checkpoint(const std::string& dir);

/// The checkpoint that --checkpoint names: "best", "last", a step, or "" for the run's model. `dir` may also
/// be a checkpoint file. If that one is missing or damaged, no other stands in: the Error lists the steps
/// there are.
Checkpoint open_checkpoint(const std::string& dir, const std::string& which = "");

}  // namespace resnet
