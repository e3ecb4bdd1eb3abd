// libarchive's own writer is not used: it would restore owners, modes and devices, and follows no budget.
#include "formats/unpack.h"

#include <zlib.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <unordered_set>
#include <vector>

#include "core/error.h"
#include "core/machine.h"
#include "core/notice.h"
#include "io/descriptor.h"
#include "io/text.h"

namespace resnet {
namespace {

namespace fs = std::filesystem;
using Kind = ArchiveEntry::Kind;

constexpr int64_t kDiskBlockBytes = 4096;
constexpr size_t kMaxPathBytes = 1024;

/// Counts what an archive unpacks to, and throws as soon as that is too much.
class Budget {
 public:
  Budget(const FileReader& file, const std::string& folder, const UnpackLimits& limits)
      : path_(file.path()),
        limits_(limits),
        max_bytes_(std::max(limits.floor_bytes, limits.ratio * file.size())) {
    std::error_code code;
    const fs::space_info disk = fs::space(folder, code);
    if (!code && disk.capacity > 0) free_bytes_ = static_cast<int64_t>(disk.available);
  }

  void add_entry() {
    if (++entries_ > limits_.entries)
      fail("{}: holds more than the limit of {} entries; if you trust it, unpack it and give the folder",
           path_, limits_.entries);
    add_bytes(kDiskBlockBytes);
  }

  void add_bytes(int64_t bytes) {
    if (bytes > max_bytes_ - bytes_)
      fail(
          "{}: unpacks to more than the limit of {} ({} times its size, and at least {}); if you trust it, "
          "unpack it and give the folder",
          path_, format_bytes(max_bytes_), limits_.ratio, format_bytes(limits_.floor_bytes));
    bytes_ += bytes;
    if (bytes_ > free_bytes_ - limits_.spare_bytes)
      fail("{}: unpacks to more than fits in the {} free on the cache's disk; free some, or use --cache_dir",
           path_, format_bytes(free_bytes_));
  }

 private:
  std::string path_;
  UnpackLimits limits_;
  int64_t max_bytes_;
  int64_t free_bytes_ = INT64_MAX;
  int64_t bytes_ = 0;
  int64_t entries_ = 0;
};

/// Where `name` leads from `base`, without dots. Both are relative to the archive's top, which is "".
/// Nothing if it leads outside.
std::optional<fs::path> place_inside(const fs::path& base, const std::string& name) {
  const bool has_drive_letter = name.find(":/") == 1;
  if (name.starts_with('/') || has_drive_letter) return std::nullopt;
  fs::path place = (base / name).lexically_normal();
  if (!place.has_filename()) place = place.parent_path();
  if (!place.empty() && *place.begin() == "..") return std::nullopt;
  return place == "." ? fs::path() : place;
}

/// An entry's place, and a link's target, once both are known to be inside.
struct Places {
  fs::path entry, target;
};

Places places_of(const ArchiveEntry& entry, const std::string& archive) {
  if (std::max(entry.name.size(), entry.link_target.size()) > kMaxPathBytes)
    fail("{}: has a path longer than the limit of {} bytes; pack it again with shorter names", archive,
         kMaxPathBytes);
  const std::optional<fs::path> place = place_inside({}, entry.name);
  if (!place)
    fail("{}: its path '{}' leads outside the archive; if you trust it, pack it again with relative paths",
         archive, printable(entry.name));
  const fs::path base = entry.kind == Kind::SymbolicLink ? place->parent_path() : fs::path();
  const std::optional<fs::path> target = place_inside(base, entry.link_target);
  if (!target)
    fail("{}: its link '{}' leads outside the archive, to '{}'; pack it again with the file itself", archive,
         printable(entry.name), printable(entry.link_target));
  return {*place, *target};
}

/// Finds what the headers give away before anything is written.
void check_headers(const FileReader& file, Budget budget) {
  ArchiveReader reader(file);
  while (const std::optional<ArchiveEntry> entry = reader.next()) {
    places_of(*entry, file.path());
    budget.add_entry();
    budget.add_bytes(entry->size);
  }
}

/// libarchive does not look at gzip's checksum, and a tar file has none for its files' bytes.
void check_gzip_checksum(const std::string& path, Budget budget) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rbe"), gzclose);
  if (!file) fail_io(path, "read");
  std::vector<char> piece(1 << 18);
  for (int count = 0; (count = gzread(file.get(), piece.data(), piece.size())) > 0;) budget.add_bytes(count);
  int status = Z_OK;
  gzerror(file.get(), &status);
  if (status != Z_OK)
    fail("{}: is damaged or cut short (it fails its checksum); copy or download it again", path);
}

class Unpacking {
 public:
  Unpacking(std::string archive, fs::path folder, Budget budget)
      : archive_(std::move(archive)), folder_(std::move(folder)), budget_(std::move(budget)) {}

  void add(const ArchiveEntry& entry, ArchiveReader& reader) {
    const auto [place, target] = places_of(entry, archive_);
    budget_.add_entry();
    budget_.add_bytes(entry.size);
    if (entry.name_is_guessed) ++guessed_names_;
    if (entry.kind == Kind::Other) {
      ++special_files_;
    } else if (entry.kind == Kind::Folder) {
      make_folder(place);
    } else if (entry.kind == Kind::File) {
      make_folder(place.parent_path());
      write(place, entry.size, reader);
    } else if (place != target) {  // tar stores a file that is named twice as a link to itself
      make_folder(place.parent_path());
      links_[place] = target;
    }
  }

  /// Links come last, so that nothing is written through one. Each climbs only through real folders.
  void make_links() const {
    for (const auto& [place, target] : links_) {
      const fs::path path = folder_ / place;
      std::error_code code;
      fs::create_symlink((folder_ / target).lexically_relative(path.parent_path()), path, code);
      if (code == std::errc::file_exists) fail_clash(place);
      if (code) fail_io(path, "write", code.value());
    }
  }

  void post_notices() const {
    if (special_files_ > 0) notice("{}: passed over {} devices and pipes", archive_, special_files_);
    if (replaced_files_ > 0)
      notice("{}: passed over {} files that a later one of the same name replaces", archive_,
             replaced_files_);
    if (guessed_names_ > 0)
      notice(
          "{}: {} names are not UTF-8, and are read as code page 437; if they look wrong, unpack it yourself",
          archive_, guessed_names_);
  }

 private:
  [[noreturn]] void fail_clash(const fs::path& place) const {
    fail("{}: has '{}' as more than one of a file, a folder and a link; pack it again", archive_,
         printable(place.native()));
  }

  void make_folder(const fs::path& place) {
    if (place.empty() || !folders_.insert(place).second) return;
    make_folder(place.parent_path());
    budget_.add_bytes(kDiskBlockBytes);
    if (is_file(folder_ / place)) fail_clash(place);
    make_folders(folder_ / place);
  }

  void write(const fs::path& place, int64_t claimed_bytes, ArchiveReader& reader) {
    if (place.empty() || folders_.contains(place)) fail_clash(place);
    const std::string path = folder_ / place;
    if (is_file(path)) ++replaced_files_;
    const Descriptor file(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, "write");
    int64_t counted = claimed_bytes;
    int64_t written = 0;
    reader.read([&](std::string_view piece) {
      written += std::ssize(piece);
      if (written > counted) budget_.add_bytes(written - std::exchange(counted, written));
      write_all(file.number(), piece, path);
    });
  }

  std::string archive_;
  fs::path folder_;
  Budget budget_;
  std::unordered_set<std::string> folders_;
  std::map<std::string, std::string> links_;
  int64_t special_files_ = 0;
  int64_t replaced_files_ = 0;
  int64_t guessed_names_ = 0;
};

}  // namespace

void unpack_archive(const std::string& path, const std::string& folder, ArchiveReader::Mode mode,
                    const UnpackLimits& limits) {
  const FileReader file(path);
  const Budget budget(file, folder, limits);
  ArchiveReader reader(file, mode);
  if (!reader.is_compressed()) check_headers(file, budget);
  Unpacking unpacking(path, canonical_path(folder), budget);
  while (const std::optional<ArchiveEntry> entry = reader.next()) unpacking.add(*entry, reader);
  if (reader.is_gzip() && !is_remote(path)) check_gzip_checksum(path, budget);
  unpacking.make_links();
  unpacking.post_notices();
}

}  // namespace resnet
