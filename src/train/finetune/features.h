#pragma once

#include <memory>
#include <string>
#include <vector>

#include "io/file.h"
#include "runtime/passes/forward_pass.h"
#include "train/config/plan.h"

namespace resnet {

/// What the body of a network makes of each image of a split, computed once.
class FeatureTable {
 public:
  /// A table up to this size stays in memory; a larger one lies in the cache folder, where later runs find
  /// it.
  static constexpr int64_t kMaxBytesInMemory = int64_t{256} << 20;

  /// Runs `body` on the images as evaluation sees them. `body_key` must change whenever its answers would.
  /// Throws Interrupted.
  FeatureTable(ForwardPass& body, const std::string& body_key, const DataSplit& split,
               const LoaderOptions& options, const Monitor& monitor,
               int64_t max_bytes_in_memory = kMaxBytesInMemory);

  /// Without the images that could not be decoded.
  int64_t size() const { return size_; }
  /// The example in the split that each row is of.
  std::vector<int64_t> examples() const;

  /// As `Loader`'s two kinds of pass, with features in place of images. The table must outlive them.
  /// `batch_size` is that of the body's rank.
  BatchSource single_pass(int64_t batch_size) const;
  BatchSource shuffled(int64_t batch_size, uint64_t seed, int64_t position) const;

 private:
  /// Each row is its example's index, and then the features.
  static constexpr int64_t kIndexBytes = sizeof(int64_t);
  int64_t row_bytes() const { return kIndexBytes + width_ * int64_t{sizeof(float)}; }
  void read(int64_t offset, std::span<std::byte> out) const;
  int64_t example_of(int64_t row) const;
  /// A row of -1 is padding.
  Batch gather(const std::vector<int64_t>& rows) const;

  const Group& group_;
  int64_t width_, size_ = 0;
  std::string memory_;
  std::unique_ptr<FileReader> file_;
};

/// All that the plan's features depend on beside the images: the device, the type, the graph, the weights and
/// the preprocessing.
std::string key_of_body(Backend& backend, const Plan& plan);

/// Makes the feature tables of a plan's splits, from the variables on a back end.
class FeatureMaker {
 public:
  FeatureMaker(Backend& backend, const Plan& plan, const Monitor& monitor);

  /// Throws Error if more images are unusable than training allows, or all of a class's are.
  FeatureTable for_training(const DataSplit& split);
  FeatureTable for_validation(const DataSplit& split);

 private:
  const Plan& plan_;
  const Monitor& monitor_;
  ForwardPass body_;
  std::string key_;
};

}  // namespace resnet
