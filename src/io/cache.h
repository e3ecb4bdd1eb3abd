#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

/// Folders of what only saves time, under the context's cache_dir, else $RESNET_CACHE_DIR, else
/// $XDG_CACHE_HOME/resnet, else ~/.cache/resnet. An entry is all that shares a name up to its first dot.
namespace resnet {

enum class Cache {
  Archives,
  Decompressed,
  Downloads,
  Features,
  Indexes,
  Pieces,
  Programs,
  Unpacked,
  Uploads
};

std::string cache_root();

/// Made if need be.
std::string cache_folder(Cache cache);

/// The path of an entry, which need not exist. It becomes the most recently used, and nobody removes it while
/// this process lives.
std::string use_cache_entry(Cache cache, std::string_view name);

/// The same for a copy of the file `source` as it is now. Each version of the file has an entry of its own.
std::string use_cache_entry_for_file(Cache cache, const std::string& source);

/// Removes the entries for those versions of `source` that nobody is using.
void remove_unused_versions(Cache cache, const std::string& source);

/// For after an entry was added. Removes those least recently used, until the cache is within
/// $RESNET_CACHE_LIMIT_GIB or holds only entries in use.
void trim_cache(Cache cache);

struct CacheUsage {
  std::string_view name, holds;
  int64_t entries = 0;
  int64_t bytes = 0;
};
std::vector<CacheUsage> list_caches();

/// Removes every entry that is not in use.
void clear_caches();

}  // namespace resnet
