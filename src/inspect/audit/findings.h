#pragma once

#include "checkpoint/checkpoint.h"
#include "data/dataset.h"
#include "features/similar_pairs.h"
#include "inspect/audit/suspects.h"
#include "resnet/check.h"
#include "runtime/monitor.h"

namespace resnet {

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
