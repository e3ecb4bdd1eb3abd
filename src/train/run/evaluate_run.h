#pragma once

#include "runtime/passes/scoring.h"
#include "settings/setting.h"

namespace resnet {

/// Scores one checkpoint after another, and keeps what they have in common: the data and the program.
/// While it lives, this thread's notices go to the host.
class CheckpointScorer {
 public:
  /// Throws UsageError.
  CheckpointScorer(EvaluateConfig config, const Host& host);

  const EvaluateConfig& config() const { return config_; }
  const Monitor& monitor() const { return monitor_; }

  /// Tells the observers, and writes any report and tables. Frees the model's tensors. Throws Interrupted.
  Evaluation score(Checkpoint& model);

 private:
  void prepare(const Checkpoint& model);
  /// Both show each image's row to `visit`.
  Metrics run_network(Checkpoint& model, const ForwardPass::Visitor& visit);
  Metrics recall_answers(const Checkpoint& model, const ForwardPass::Visitor& visit) const;
  /// Sets `split_`. Returns whether the model's out-of-fold answers are to be scored.
  bool open_images(const Checkpoint& model);
  void write_report(const std::string& path, const Checkpoint& model, const Metrics& metrics) const;

  EvaluateConfig config_;
  const Host& host_;
  Monitor monitor_;
  ContextScope scope_;
  std::string prepared_graph_;
  std::vector<std::string> prepared_classes_;
  DataSplit split_;
  std::unique_ptr<Backend> backend_;
  DType dtype_ = DType::F32;
  std::unique_ptr<ForwardPass> pass_;
};

/// What `evaluate` and `resnet eval` do. Throws Interrupted.
Evaluation run_evaluation(const EvaluateConfig& config, const Host& host);

}  // namespace resnet
