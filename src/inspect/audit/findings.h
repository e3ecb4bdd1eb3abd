#pragma once

#include "checkpoint/checkpoint.h"
#include "data/dataset.h"
#include "features/linear/fits.h"
#include "features/similar_pairs.h"
#include "resnet/check.h"
#include "runtime/monitor.h"
#include "tasks/classes/class_task.h"

namespace resnet {

/// An image for which a classifier that never saw it gives another answer than its label.
struct SuspectLabel {
  int64_t example = 0;
  std::vector<int32_t> answer;
  double probability_of_label = 0;  ///< of all its labels together
};

/// The most doubtful first. Throws Interrupted.
std::vector<SuspectLabel> suspects_among(const LinearProblem& problem, const ClassTask& task,
                                         const Monitor& monitor);

/// The images as a new run on these weights would see them, so that the two share their features.
Preprocessing as_for_fine_tuning(const Checkpoint& model, const CheckConfig& config, const Dataset& data);

/// What a pretrained network finds in a data set.
struct Findings {
  /// The usable images of all splits, which the lists index.
  DataSplit examples;
  std::vector<Split> splits;                 ///< for each of those
  std::vector<SuspectLabel> suspects;        ///< most doubtful first
  std::vector<SimilarPair> near_duplicates;  ///< those across splits first
};

/// Runs the network on each image whose features are not stored. Throws Interrupted.
Findings audit_with_network(const Dataset& data, const CheckConfig& config, const Host& host,
                            const Monitor& monitor);

}  // namespace resnet
