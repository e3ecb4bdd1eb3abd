#pragma once

#include "features/linear/cross_validation.h"
#include "train/solve/frozen_network.h"

namespace resnet {

/// Some of the usable training images, with their folds.
struct Sample {
  std::vector<int64_t> places;  ///< in the training split
  std::vector<int> folds;
  DataSplit examples;  ///< with the classes numbered anew, if not all are there
  int64_t classes = 0;
  std::vector<float> class_weights;
  std::vector<int64_t> data_classes;  ///< the data's number for each; empty if they are not numbered anew

  /// About so many of its images: see `steady_sample`. All, if that would leave out few.
  Sample part(int64_t most_examples, int64_t most_classes) const;
  /// Throws Error if an image that could be read before no longer can.
  std::shared_ptr<const Matrix> features_from(FrozenNetwork& network, ResizeMode mode) const;
  /// What the names that `network` has read make of its `features` of these images.
  LinearModel start_from_names(const FrozenNetwork& network, const Matrix& features) const;
};

/// One way to make features, and how a classifier did on them.
struct Entry {
  FrozenNetwork* network = nullptr;
  ResizeMode mode = ResizeMode::Squash;
  int64_t width = 0;
  std::shared_ptr<const Matrix> features;
  std::optional<LinearModel> start;  ///< what the classes' names give
  CrossValidation result;

  LinearProblem problem(const Sample& sample, const Matrix& rows, int threads) const;
  bool reads_layers() const { return width > network->last_width(); }
};

/// Cross-validates entries on one sample, and picks among them. Scores on few images are noisy, so an entry
/// needs a lead to win over one that suits most data: a network that was entered later, its last layer, the
/// image squashed.
class Contest {
 public:
  /// A `nested` one can tell what it would have picked without each fold.
  Contest(const SolveJob& job, Sample sample, bool nested);

  const Sample& sample() const { return sample_; }
  const std::deque<Entry>& entries() const { return entries_; }
  bool is_nested() const { return nested_; }

  /// Enters the network's last layer, also from the classes' names if it has read them, and with any inner
  /// layers.
  void enter(FrozenNetwork& network, ResizeMode mode);
  /// An entry that takes no part.
  Entry try_out(FrozenNetwork& network, ResizeMode mode, int64_t width) const;

  const Entry& winner(std::optional<int> without_fold = {}) const;
  /// Whether more images might yet make it the winner.
  bool has_chance(const Entry& entry) const;

 private:
  /// With its result.
  Entry judged(Entry entry) const;
  /// In standard errors: the lead that `entry` needs to win over `other`.
  double handicap(const Entry& entry, const Entry& other) const;

  const SolveJob& job_;
  Sample sample_;
  bool nested_;
  std::deque<Entry> entries_;
  std::vector<const FrozenNetwork*> networks_;  ///< in the order of their first entries
};

}  // namespace resnet
