#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <string>

#include "core/function_ref.h"
#include "io/file.h"

namespace resnet {

/// Pieces of remote data on a local disk, which never take more than a capacity: the least recently used go
/// first. Safe from several threads and processes.
class PieceCache : public std::enable_shared_from_this<PieceCache> {
 public:
  explicit PieceCache(int64_t capacity) : capacity_(capacity) {}

  /// The piece that `key` stands for, which `fetch` gives if it is absent. It stays readable even if evicted.
  std::shared_ptr<const FileReader> open(const std::string& key, FunctionRef<std::string()> fetch);

  /// Reads the remote file `path` by way of the cache, as long as it is the one that `info` describes.
  std::shared_ptr<const FileReader> open_remote(const std::string& path, const FileInfo& info);

 private:
  const std::string& folder();
  void make_room(int64_t bytes);

  const int64_t capacity_;
  std::once_flag located_;
  std::string folder_;
  std::array<std::mutex, 251>
      fetching_;  // by a hash of the key, so that threads do not fetch one piece twice
};

}  // namespace resnet
