#pragma once

#include <optional>
#include <set>
#include <string>
#include <utility>

/// A small file in a run's folder, which names the run's model and every checkpoint that has ever been that.
/// A result or a calibration changes it, so that neither has to rewrite another checkpoint. Only the holder
/// of the folder's lock may write it.
namespace resnet {

inline constexpr const char* kRunRecordFile = "resnet-run.json";

/// The score that a run ended with.
struct RunResult {
  int64_t step = 0;
  double score = 0;  ///< the task's headline
  std::optional<std::pair<double, double>> interval;
  int64_t examples = 0;
  std::string scored_by;    ///< as in --json
  std::string fingerprint;  ///< of the scored images, in any order
  bool optimistic = false;

  bool operator==(const RunResult&) const = default;
};

/// Makes the checkpoint of `step` the run's model until a later one is saved, and keeps it for good.
void declare_model(const std::string& dir, int64_t step);

/// The step that was declared while `newest` was the folder's newest, if one was.
std::optional<int64_t> declared_model(const std::string& dir, int64_t newest);

/// Call it once the result's step has been declared.
void record_result(const std::string& dir, const RunResult& result);

/// The last that was recorded, if it is of `step`.
std::optional<RunResult> recorded_result(const std::string& dir, int64_t step);

/// The steps that were reported as a result or calibrated. Nothing but --clean deletes or changes them.
std::set<int64_t> kept_steps(const std::string& dir);

/// Drops what the record says of checkpoints that are gone, since new ones may take their numbers.
void forget_lost_steps(const std::string& dir);

}  // namespace resnet
