#pragma once

#include <span>

#include "checkpoint/calibration.h"
#include "tasks/classes/curves.h"
#include "tasks/metrics.h"

namespace resnet {

/// The softmax of finite logits, in double precision and without overflow.
class Softmax {
 public:
  explicit Softmax(std::span<const float> logits);

  double probability(float logit) const;
  double cross_entropy(float logit_of_label) const;

 private:
  double largest_;
  double total_ = 0;  ///< of exp(logit - largest_)
};

std::vector<float> softmax_probabilities(std::span<const float> logits);

/// The one class that is the answer. Equal logits rank by lower index.
int chosen_class(std::span<const float> logits, std::span<const float> probabilities,
                 const Thresholds& thresholds);

/// Scores examples of one label each.
class MetricsAccumulator {
 public:
  explicit MetricsAccumulator(int classes, Thresholds thresholds = {});

  /// `example` is the caller's way to find the image again. Equal logits rank by lower class index.
  /// Throws Error unless there is a logit for each class and `label` is one of them.
  void add(std::span<const float> logits, int label, int64_t example);

  /// Shares are 0 if there were no examples.
  Metrics result() const;

 private:
  Thresholds thresholds_;
  CurveAccumulator curves_;
  Metrics counts_;
  int64_t top5_hits_ = 0;
  double loss_sum_ = 0;
};

}  // namespace resnet
