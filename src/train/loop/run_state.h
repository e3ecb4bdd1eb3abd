#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "checkpoint/checkpoint.h"
#include "report/report.h"
#include "report/results.h"

namespace resnet {

/// The trainer's counters, which a checkpoint holds as its `progress`. A step of -1 means none.
struct RunState {
  int64_t step = 0;  ///< how many are done; the checkpoint has it under its own name
  int64_t examples_seen = 0;
  int64_t total_steps = 0;
  bool finished = false;     ///< the run has reached its length, or its scores or a hook have ended it
  double train_seconds = 0;  ///< steps and saves, without evaluations and starting up
  double learning_rate = 0;  ///< of the last step

  /// The run's model: the last step with a sound score, or the one that the run returned to or was
  /// calibrated. None means the newest.
  int64_t model_step = -1;
  /// The `weights_sha256` of the pretrained weights that it began from. Empty if that is not known.
  std::string pretrained_digest;

  std::string data_fingerprint;
  int64_t data_examples = 0;
  /// Of the images behind the scores below. Empty if they are not known.
  std::string validation_fingerprint;

  /// Sums over the steps since the last summary, and the last summary's mean.
  int64_t window_steps = 0;
  double window_loss = 0, window_accuracy = 0;
  double train_loss = 0;

  int64_t evaluated_step = -1;
  double evaluated_headline = 0;  ///< see `Task::headline`
  Readout readout;  ///< as those scores have completed it; the checkpoint has it under its own name
  int64_t best_step = -1;
  /// The criterion, and its values.
  std::string best_metric;
  double evaluated_score = 0, best_score = 0;
  double best_loss = 0;
  int64_t evaluations_since_best = 0;
  std::optional<double> starting_headline, starting_score;  ///< at step 0, in a run that may fall back

  Curves curves;
  std::vector<ResultRow> results;
};

std::map<std::string, std::string> encode(const RunState& state);
/// What is missing keeps its default.
RunState decode_run_state(const CheckpointInfo& checkpoint);

/// Appends a point, and thins the curve evenly when it has grown long.
void extend_curve(std::vector<CurvePoint>& curve, int64_t step, double value);

}  // namespace resnet
