#pragma once

#include <mutex>
#include <optional>
#include <unordered_map>

#include "image/image.h"

namespace resnet {

/// Images that were costly to make. Safe from several threads. Once full it takes no more: every example
/// comes once an epoch, so evicting one for another would gain nothing.
class PixelCache {
 public:
  explicit PixelCache(int64_t capacity_bytes) : free_bytes_(capacity_bytes) {}

  std::optional<Image> find(uint64_t key) {
    const std::lock_guard lock(mutex_);
    const auto found = images_.find(key);
    return found == images_.end() ? std::nullopt : std::optional(found->second);
  }

  void keep(uint64_t key, const Image& image) {
    const std::lock_guard lock(mutex_);
    const int64_t bytes = image.shape().values();
    if (bytes <= free_bytes_ && images_.emplace(key, image).second) free_bytes_ -= bytes;
  }

 private:
  std::mutex mutex_;
  std::unordered_map<uint64_t, Image> images_;
  int64_t free_bytes_;
};

}  // namespace resnet
