#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "core/matrix.h"
#include "features/extractor.h"
#include "label/collection.h"

namespace resnet::label {

/// The images' features, which one thread computes while others read those that are there.
class FeatureFeed {
 public:
  /// Loads the network. The collection must outlive it. Throws Error, and Interrupted.
  FeatureFeed(const Collection& collection, const Config& config, const Host& host, const Monitor& monitor);

  /// Takes the labelled images first. Throws Error if the device fails, and Interrupted.
  void compute(const Monitor& monitor);

  /// A row for each image, of length 1. Only those that `has` may be read.
  const Matrix& rows() const { return rows_; }
  bool has(int64_t image) const { return is_ready_[image]; }
  /// How many images it has dealt with, the unreadable among them.
  int64_t done() const { return done_; }
  /// The cause for each image that has turned out to be so.
  std::map<int64_t, std::string> unreadable() const;
  /// A JPEG file. Throws Error if the image cannot be read.
  std::string picture(int64_t image, int max_side) const;

 private:
  void keep(int64_t image, const ImageFeatures& features);

  const Collection& collection_;
  DataSplit files_;
  PixelRules pixel_rules_;
  std::unique_ptr<Backend> backend_;
  std::optional<FeatureExtractor> extractor_;
  Matrix rows_;
  std::vector<std::atomic<bool>> is_ready_;
  std::atomic<int64_t> done_ = 0;
  mutable std::mutex mutex_;  ///< for `unreadable_`
  std::map<int64_t, std::string> unreadable_;
};

}  // namespace resnet::label
