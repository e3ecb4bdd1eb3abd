#pragma once

#include <array>
#include <cstdint>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "io/descriptor.h"

namespace resnet {

/// The SHA-256 that stands for an image.
using ImageDigest = std::array<uint64_t, 4>;

/// The features that one body has made of images, in the cache folder, where only this user can read them.
/// It only saves time: a row that is damaged reads as absent, and a cache that cannot be written costs one
/// notice. Several processes may share it. `find` is safe from any thread, also beside one that adds.
class FeatureStore {
 public:
  struct Row {
    ImageDigest image;
    std::span<const float> features;
  };

  /// `key` must change whenever an image's features would.
  FeatureStore(const std::string& key, int64_t width);

  /// Fills `features` if the image has a sound row.
  bool find(const ImageDigest& image, std::span<float> features) const;
  /// Adds those that it lacks. They outlast a kill as soon as this returns.
  void add(std::vector<Row> rows);
  /// For after adding: drops other bodies' features, if the cache has passed its limit.
  void trim() const;

 private:
  int64_t record_bytes() const;
  void read_new_index_entries();
  void append(std::vector<Row> rows);
  void stop_adding(std::string_view cause);

  int64_t width_;
  std::string records_path_, index_path_;
  std::optional<Descriptor> records_;
  bool can_add_ = true;
  int64_t record_count_ = 0;
  mutable std::mutex mutex_;                                      ///< for `records_by_prefix_`
  std::unordered_multimap<uint64_t, int64_t> records_by_prefix_;  ///< by a digest's first word
};

}  // namespace resnet
