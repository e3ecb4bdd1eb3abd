#pragma once

#include <memory>
#include <vector>

#include "core/matrix.h"
#include "features/extractor.h"

namespace resnet {

/// The features of a split, as batches for a classifier to train on or to be scored on.
class FeatureTable {
 public:
  /// A table up to this size is held in memory. A larger one reads each row from the store when it is needed.
  static constexpr int64_t kMaxBytesInMemory = int64_t{256} << 20;

  /// Throws Error if it needs the store and that cannot be written, and Interrupted.
  FeatureTable(FeatureExtractor& extractor, const DataSplit& split, const Monitor& monitor,
               int64_t max_bytes_in_memory = kMaxBytesInMemory);

  /// Without the images that could not be decoded.
  int64_t size() const { return std::ssize(examples_); }
  /// The example in the split that each row is of, ascending.
  const std::vector<int64_t>& examples() const { return examples_; }

  /// As `Loader`'s two kinds of pass, with features in place of images. The table must outlive them.
  /// `batch_size` is that of this rank.
  BatchSource single_pass(int64_t batch_size) const;
  BatchSource shuffled(int64_t batch_size, uint64_t seed, int64_t position) const;

 private:
  void read(int64_t example, std::span<float> features) const;
  /// A row of -1 is padding.
  Batch gather(const std::vector<int64_t>& rows) const;

  const Group& group_;
  int64_t width_;
  bool is_in_memory_;
  std::vector<int64_t> examples_;
  Matrix features_;                   ///< by example, if it is in memory
  std::vector<ImageDigest> digests_;  ///< by example, if it is not
  std::shared_ptr<const FeatureStore> store_;
};

}  // namespace resnet
