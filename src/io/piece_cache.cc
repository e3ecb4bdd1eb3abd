#include "io/piece_cache.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <bit>

#include "core/error.h"
#include "core/machine.h"
#include "core/random.h"
#include "io/cache.h"
#include "io/google/storage.h"
#include "io/sha256.h"
#include "io/text.h"
#include "io/writer_lock.h"

namespace resnet {
namespace {

constexpr std::string_view kSuffix = ".piece";
// The lock and the tally, which count against the capacity too.
constexpr int64_t kBookkeepingBytes = 128;

// Null if the piece is absent.
std::shared_ptr<const FileReader> open_and_touch(const std::string& path) {
  if (utimensat(AT_FDCWD, path.c_str(), nullptr, 0) != 0) return nullptr;
  try {
    return std::make_shared<FileReader>(path);
  } catch (const IoError&) {
    return nullptr;
  }
}

}  // namespace

const std::string& PieceCache::folder() {
  std::call_once(located_, [this] { folder_ = cache_folder(Cache::Pieces); });
  return folder_;
}

std::shared_ptr<const FileReader> PieceCache::open(const std::string& key, FunctionRef<std::string()> fetch) {
  const std::string path = join_path(folder(), sha256(key).substr(0, 32).append(kSuffix));
  if (auto piece = open_and_touch(path)) return piece;
  const std::scoped_lock fetching(fetching_[hash_name(key) % fetching_.size()]);
  if (auto piece = open_and_touch(path)) return piece;
  const std::string bytes = fetch();
  if (std::ssize(bytes) + kBookkeepingBytes > capacity_)
    fail("{}: one piece of the data takes {}; raise --cache_gib", folder(), format_bytes(std::ssize(bytes)));
  make_folders(folder());
  const WriterLock lock = WriterLock::acquire(join_path(folder(), "lock"));
  make_room(std::ssize(bytes));
  write_file(path, bytes);
  return std::make_shared<FileReader>(path);
}

// The file "used" is never below the truth, and saves looking at every piece each time.
void PieceCache::make_room(int64_t bytes) {
  const std::string tally = join_path(folder(), "used");
  int64_t used = is_file(tally) ? parse_integer(read_file(tally)).value_or(capacity_) : capacity_;
  if (used > capacity_ - bytes) {
    remove_unfinished_writes(folder());
    std::vector<std::tuple<int64_t, int64_t, std::string>> pieces;
    used = kBookkeepingBytes;
    for (const std::string& name : list_folder(folder())) {
      const std::optional<FileInfo> info = file_info(join_path(folder(), name));
      if (!info || !name.ends_with(kSuffix)) continue;
      pieces.emplace_back(info->modified_ns, info->size, name);
      used += info->size;
    }
    std::ranges::sort(pieces);
    for (const auto& [time, size, name] : pieces) {
      if (used + bytes <= capacity_ - capacity_ / 16) break;
      remove_file(join_path(folder(), name));
      used -= size;
    }
  }
  write_file(tally, std::to_string(used + bytes));
}

std::shared_ptr<const FileReader> PieceCache::open_remote(const std::string& path, const FileInfo& info) {
  const int64_t piece_bytes = std::clamp<int64_t>(
      static_cast<int64_t>(std::bit_floor<uint64_t>(capacity_ / 1024)), 16 << 10, 16 << 20);
  const auto read = [=, cache = shared_from_this()](int64_t offset, std::span<std::byte> out) {
    while (!out.empty()) {
      const int64_t start = offset - offset % piece_bytes;
      const int64_t size = std::min(piece_bytes, info.size - start);
      const auto piece = cache->open(fmt::format("{} {} {} {}", path, info.version, start, size), [&] {
        return cloud::read_object({canonical_path(path), info.size, static_cast<int64_t>(info.version)},
                                  start, size);
      });
      const size_t count = std::min<size_t>(out.size(), start + size - offset);
      piece->read(offset - start, out.first(count));
      out = out.subspan(count);
      offset += static_cast<int64_t>(count);
    }
  };
  return std::make_shared<FileReader>(path, info.size, read);
}

}  // namespace resnet
