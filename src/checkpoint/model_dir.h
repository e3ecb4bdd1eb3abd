#pragma once

#include <optional>
#include <string>
#include <vector>

#include "checkpoint/checkpoint.h"

/// The checkpoints in a run's folder. Readers take no lock, and survive rotation by a running trainer.
namespace resnet {

/// Keys of `CheckpointInfo::progress` by which the newest checkpoint points at others. Either may be absent.
inline constexpr const char* kScoredStepKey = "scored_step";  ///< whose score `train` printed last
inline constexpr const char* kBestStepKey = "best_step";      ///< with the best score so far

/// `dir`/model-`step`.safetensors
std::string checkpoint_path(const std::string& dir, int64_t step);

/// Ascending. Empty if the folder is missing.
std::vector<int64_t> checkpoint_steps(const std::string& dir);

/// The newest checkpoint that can be read, with a notice for each newer one that is damaged. Nothing if there
/// is none at all; an Error if all are damaged or the newest needs a newer release.
std::optional<Checkpoint> newest_checkpoint(const std::string& dir);

/// The checkpoint that --checkpoint names: "best", "last", a step, or "" for the weights whose score `train`
/// printed last. `dir` may also be a checkpoint file. Throws an Error that lists the steps there are.
Checkpoint open_checkpoint(const std::string& dir, const std::string& which = "");

}  // namespace resnet
