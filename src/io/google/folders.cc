#include "io/google/folders.h"

#include <fnmatch.h>

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "core/clock.h"

namespace resnet::cloud {
namespace {

FileInfo info_of(const Object& object) {
  if (object.path.ends_with('/')) return {FileInfo::Kind::Folder};
  return {.size = object.size, .version = static_cast<uint64_t>(object.generation)};
}

class RecentListings {
 public:
  void add(const std::vector<Object>& objects) {
    const std::scoped_lock lock(mutex_);
    expire();
    if (known_.empty()) since_ = Clock::now();
    for (const Object& object : objects) known_[normalized(object.path)] = info_of(object);
  }
  std::optional<FileInfo> find(const std::string& path) {
    const std::scoped_lock lock(mutex_);
    expire();
    const auto found = known_.find(path);
    return found == known_.end() ? std::nullopt : std::optional(found->second);
  }
  void forget(const std::string& path = {}) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(known_, [&](const auto& entry) { return entry.first.starts_with(path); });
  }

 private:
  void expire() {
    if (seconds_since(since_) > 5) known_.clear();
  }
  std::mutex mutex_;
  std::map<std::string, FileInfo> known_;
  Clock::time_point since_;
};
RecentListings recent;

class ReadAhead {
 public:
  explicit ReadAhead(Object object) : object_(std::move(object)) {}

  void read(int64_t offset, std::span<std::byte> out) {
    constexpr int64_t kLeast = 256 << 10, kMost = 16 << 20;
    const std::scoped_lock lock(mutex_);
    while (!out.empty()) {
      const int64_t held = std::ssize(bytes_);
      if (offset < start_ || offset >= start_ + held) {
        const int64_t wanted = std::max({kLeast, std::ssize(out), offset == start_ + held ? 2 * held : 0});
        bytes_ = read_object(object_, offset, std::min({wanted, kMost, object_.size - offset}));
        start_ = offset;
      }
      const size_t copied = bytes_.copy(reinterpret_cast<char*>(out.data()), out.size(), offset - start_);
      out = out.subspan(copied);
      offset += static_cast<int64_t>(copied);
    }
  }

 private:
  const Object object_;
  std::mutex mutex_;
  int64_t start_ = 0;
  std::string bytes_;
};

std::vector<Object> objects_in(const std::string& folder) {
  const std::string prefix = normalized(folder) + "/";
  std::vector<Object> objects = list_objects(prefix, false);
  // Consoles make an empty object to stand for the folder itself, and a name may be one that no path can
  // hold.
  std::erase_if(objects, [&](const Object& object) { return !normalized(object.path).starts_with(prefix); });
  recent.forget(prefix);
  recent.add(objects);
  return objects;
}

std::vector<std::string> names_of(const std::vector<Object>& objects) {
  std::set<std::string> names;
  for (const Object& object : objects) names.insert(base_name(object.path));
  return {names.begin(), names.end()};
}

}  // namespace

std::optional<FileInfo> remote_file_info(const std::string& path) {
  const std::string plain = normalized(path);
  if (auto known = recent.find(plain)) return known;
  if (const std::optional<Object> object = find_object(plain)) return info_of(*object);
  if (list_objects(plain + "/", true, 1).empty()) return std::nullopt;
  return FileInfo{FileInfo::Kind::Folder};
}

FolderEntries list_remote_entries(const std::string& folder) {
  std::vector<Object> files, folders;
  for (Object& object : objects_in(folder))
    (object.path.ends_with('/') ? folders : files).push_back(std::move(object));
  return {names_of(files), names_of(folders)};
}

std::vector<std::string> list_remote_subfolders(const std::string& folder) {
  std::vector<Object> objects = objects_in(folder);
  std::erase_if(objects, [](const Object& object) { return !object.path.ends_with('/'); });
  return names_of(objects);
}

std::vector<std::string> match_remote_paths(const std::string& pattern) {
  const std::string plain = normalized(pattern);
  const size_t wildcard = std::min(plain.find_first_of("*?["), plain.size());
  const std::vector<Object> objects =
      list_objects(plain.substr(0, wildcard), plain.find('/', wildcard) != std::string::npos);
  recent.add(objects);
  std::vector<std::string> paths;
  for (const Object& object : objects) {
    if (fnmatch(plain.c_str(), object.path.c_str(), FNM_PATHNAME | FNM_PERIOD) == 0)
      paths.push_back(object.path);
  }
  std::ranges::sort(paths);
  return paths;
}

void forget_listings() { recent.forget(); }

FileReader::Ranges ranges_of(const Object& object) {
  return [reader = std::make_shared<ReadAhead>(object)](int64_t offset, std::span<std::byte> out) {
    reader->read(offset, out);
  };
}

}  // namespace resnet::cloud
