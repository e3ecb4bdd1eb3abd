#pragma once

#include "checkpoint/checkpoint.h"
#include "runtime/passes/forward_pass.h"
#include "tasks/task.h"

namespace resnet {

/// A row of this output is an image's logits, and after them its familiarity if the model has a rule for
/// unknown images.
inline constexpr const char* kScoresOutput = "scores";
Graph scoring_graph(const CheckpointInfo& model, DType dtype);

struct ImageScores {
  ImageScores(const CheckpointInfo& model, std::span<const float> row);

  std::span<const float> logits;
  Familiarity familiarity;
};

/// Scores a model's rows for the examples of one split. Its graph does not count. The references must outlive
/// it.
class SplitScorer {
 public:
  SplitScorer(const DataSplit& split, const CheckpointInfo& model, const Model& custom);

  void add(std::span<const float> row, int64_t example);
  /// Throws Error if no example was added.
  Metrics result() const;

 private:
  const DataSplit& split_;
  const CheckpointInfo& model_;
  std::unique_ptr<Scorer> scorer_;
  int64_t unknown_ = 0;
};

/// Scores the rows that `pass` gives for `batches`, which are those of `split`, and shows each to any
/// `visit`. Throws Error if no image is usable, and Interrupted.
Metrics score_split(ForwardPass& pass, const BatchSource& batches, const DataSplit& split,
                    const CheckpointInfo& model, const Model& custom, const Monitor& monitor,
                    const ForwardPass::Visitor& visit = {});

/// The model as its out-of-fold answers know it: they do not tell which images it calls unknown.
CheckpointInfo without_unknown_rule(const CheckpointInfo& model);

/// Scores those answers, under the model's temperature and thresholds, and shows each row to any `visit`, in
/// the order of `train`. That must be the split of their fingerprint.
Metrics score_out_of_fold(const CheckpointInfo& model, const DataSplit& train, const Model& custom,
                          const ForwardPass::Visitor& visit = {});

}  // namespace resnet
