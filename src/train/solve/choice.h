#pragma once

#include "resnet/train.h"
#include "train/solve/networks.h"

namespace resnet {

/// Beyond so many training images, their features would fill the memory.
inline constexpr int64_t kMostImagesSolved = 250'000;
/// Every network is tried on so many, and only those with a chance go on.
inline constexpr int64_t kImagesInFirstRound = 400;

struct Solution {
  /// With its `out_of_fold` answers if the data has no validation split. Its settings are not yet the run's.
  Checkpoint model;
  double train_loss = 0;
  std::vector<Candidate> candidates;
  /// The usable training images, and the fold of each.
  std::vector<int64_t> places;
  std::vector<int> folds;
};

/// Chooses the network, the layers and how images are fitted, and solves a classifier on that. Throws Error
/// if no network can be had, and Interrupted.
Solution solve_on_best(const SolveJob& job, const std::vector<Offer>& offers);

/// The same on the last layer of these weights.
Solution solve_on(const SolveJob& job, Checkpoint weights);

}  // namespace resnet
