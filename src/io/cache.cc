#include "io/cache.h"

#include <sys/stat.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <map>
#include <mutex>

#include "core/context.h"
#include "core/environment.h"
#include "core/error.h"
#include "core/notice.h"
#include "core/random.h"
#include "io/descriptor.h"
#include "io/file.h"
#include "io/sha256.h"

namespace resnet {
namespace {

namespace fs = std::filesystem;

/// In the order of `Cache`.
constexpr CacheUsage kCaches[] = {{"archives", "unpacked zip, tar and 7z files"},
                                  {"decompressed", "WebDataset shards, decompressed"},
                                  {"downloads", "files on their way to Cloud Storage"},
                                  {"features", "what networks have made of images"},
                                  {"indexes", "what was learnt by reading data through"},
                                  {"pieces", "parts of remote shards and rows"},
                                  {"programs", "programs that XLA compiled"},
                                  {"unpacked", "TFRecord shards, decompressed"},
                                  {"uploads", "exports on their way to Cloud Storage"}};

/// Each entry has a byte of this file, on which its users hold a shared lock. So one descriptor guards them
/// all.
constexpr const char* kUsersFile = "in-use.lock";

int64_t limit_bytes() {
  constexpr double kMostGib = 1e6;
  const std::string text = environment("RESNET_CACHE_LIMIT_GIB", "20");
  double gib = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), gib);
  if (error != std::errc() || end != text.data() + text.size() || !(gib >= 0))
    fail("RESNET_CACHE_LIMIT_GIB must be a number from 0, not '{}'", text);
  return static_cast<int64_t>(std::min(gib, kMostGib) * (1 << 30));
}

/// False if the byte is held, or if the file system has no locks.
bool lock_entry(const Descriptor& users, std::string_view cache, std::string_view entry, short type) {
  struct flock byte = {.l_type = type, .l_whence = SEEK_SET, .l_len = 1};
  byte.l_start = static_cast<off_t>((hash_name(cache) ^ hash_name(entry)) >> 2);
  return fcntl(users.number(), type == F_RDLCK ? F_OFD_SETLKW : F_OFD_SETLK, &byte) == 0;
}

struct Entry {
  std::string name;
  std::vector<std::string> paths;
  int64_t bytes = 0;
  int64_t used_ns = 0;
};

// What vanishes meanwhile counts as nothing.
int64_t bytes_on_disk(const std::string& path) {
  constexpr int64_t kBlock = 512;
  const auto bytes_of = [](const char* file) {
    struct stat status = {};
    return lstat(file, &status) == 0 ? status.st_blocks * kBlock : 0;
  };
  int64_t bytes = bytes_of(path.c_str());
  std::error_code error;
  for (fs::recursive_directory_iterator below(path, error), end; !error && below != end;
       below.increment(error))
    bytes += bytes_of(below->path().c_str());
  return bytes;
}

/// Those whose names begin with `prefix`, the least recently used first.
std::vector<Entry> entries_of(const CacheUsage& cache, std::string_view prefix = {}) {
  const std::string folder = join_path(cache_root(), cache.name);
  if (!is_folder(folder)) return {};
  std::map<std::string, Entry> by_name;
  for (const std::string& file : list_folder(folder)) {
    if (file == "lock") continue;  // a writer may hold it
    if (!file.starts_with(prefix)) continue;
    const std::string name = file.substr(0, file.find('.', 1));
    const std::string path = join_path(folder, file);
    Entry& entry = by_name.try_emplace(name, Entry{name}).first->second;
    entry.paths.push_back(path);
    entry.bytes += bytes_on_disk(path);
    entry.used_ns = std::max(entry.used_ns, file_info(path).value_or(FileInfo()).modified_ns);
  }
  std::vector<Entry> entries;
  entries.reserve(by_name.size());
  for (auto& [name, entry] : by_name) entries.push_back(std::move(entry));
  std::ranges::stable_sort(entries, {}, &Entry::used_ns);
  return entries;
}

bool remove_unless_in_use(const CacheUsage& cache, const Entry& entry) {
  const Descriptor users(join_path(cache_root(), kUsersFile), O_RDWR | O_CREAT, "write");
  if (!lock_entry(users, cache.name, entry.name, F_WRLCK)) return false;
  for (const std::string& path : entry.paths) {
    // Renamed first, so that a kill cannot leave half of a folder that passes for the whole.
    const std::string doomed = path + ".removed";
    std::error_code error;
    fs::remove_all(doomed, error);
    fs::rename(path, doomed, error);
    if (!error) fs::remove_all(doomed, error);
    if (error && error != std::errc::no_such_file_or_directory) fail_io(path, "remove", error.value());
  }
  return true;
}

void shrink(const CacheUsage& cache, int64_t most_bytes) {
  const std::vector<Entry> entries = entries_of(cache);
  int64_t bytes = 0;
  for (const Entry& entry : entries) bytes += entry.bytes;
  for (const Entry& entry : entries) {
    if (bytes <= most_bytes && most_bytes > 0) return;
    if (remove_unless_in_use(cache, entry)) bytes -= entry.bytes;
  }
}

/// What the names of the entries for all versions of a file begin with.
std::string prefix_for_file(const std::string& source) {
  return sha256(canonical_path(source)).substr(0, 16);
}

const CacheUsage& row_of(Cache cache) { return kCaches[static_cast<int>(cache)]; }

}  // namespace

std::string cache_root() {
  const std::pair<std::string, const char*> places[] = {{current_context().cache_dir, ""},
                                                        {environment("RESNET_CACHE_DIR"), ""},
                                                        {environment("XDG_CACHE_HOME"), "resnet"},
                                                        {environment("HOME"), ".cache/resnet"}};
  for (const auto& [root, below] : places) {
    if (root.empty()) continue;
    if (is_remote(root))
      throw IoError(root + ": a cache must be on a local disk; choose another --cache_dir");
    return *below == '\0' ? root : join_path(root, below);
  }
  throw IoError("there is no home folder to keep a cache in; set RESNET_CACHE_DIR");
}

std::string cache_folder(Cache cache) {
  std::string folder = join_path(cache_root(), row_of(cache).name);
  make_folders(folder);
  return folder;
}

std::string use_cache_entry(Cache cache, std::string_view name) {
  static std::mutex mutex;
  static std::map<std::string, Descriptor> users_by_root;
  std::string path = join_path(cache_folder(cache), name);
  try {
    const std::scoped_lock lock(mutex);
    const std::string file = join_path(cache_root(), kUsersFile);
    const Descriptor& users =
        users_by_root.try_emplace(file, file, O_RDONLY | O_CREAT, "write").first->second;
    lock_entry(users, row_of(cache).name, name, F_RDLCK);
  } catch (const IoError&) {
    return path;  // a cache that is read-only still serves, and nothing is removed from it
  }
  utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
  return path;
}

std::string use_cache_entry_for_file(Cache cache, const std::string& source) {
  const uint64_t version = file_info(source).value_or(FileInfo{}).version;
  return use_cache_entry(cache, fmt::format("{}-{:016x}", prefix_for_file(source), version));
}

void remove_unused_versions(Cache cache, const std::string& source) {
  try {
    for (const Entry& entry : entries_of(row_of(cache), prefix_for_file(source)))
      remove_unless_in_use(row_of(cache), entry);
  } catch (const IoError& error) {
    notice("An older copy of {} stays in the cache: {}", source, error.what());
  }
}

void trim_cache(Cache cache) {
  try {
    shrink(row_of(cache), limit_bytes());
  } catch (const IoError& error) {
    notice("The cache may be over its limit: {}", error.what());
  }
}

std::vector<CacheUsage> list_caches() {
  std::vector<CacheUsage> caches(std::begin(kCaches), std::end(kCaches));
  for (CacheUsage& cache : caches) {
    for (const Entry& entry : entries_of(cache)) {
      ++cache.entries;
      cache.bytes += entry.bytes;
    }
  }
  return caches;
}

void clear_caches() {
  for (const CacheUsage& cache : kCaches) shrink(cache, 0);
}

}  // namespace resnet
