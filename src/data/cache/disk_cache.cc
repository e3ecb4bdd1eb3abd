#include "data/cache/disk_cache.h"

#include "core/notice.h"
#include "data/sources/layout.h"
#include "io/cache.h"
#include "io/crc32c.h"
#include "io/file.h"
#include "io/sha256.h"

namespace resnet {
namespace {

constexpr size_t kChecksumBytes = 8;

std::string checksum_of(std::string_view content) { return fmt::format("{:08x}", crc32c(content)); }

}  // namespace

CacheEntry::CacheEntry(std::string_view subject) : name_(sha256(subject).substr(0, 32)) {}

std::string CacheEntry::path(const std::string& run_folder) const {
  return run_folder.empty() ? use_cache_entry(Cache::Indexes, name_)
                            : join_path(run_folder, std::string(kIndexPrefix) + name_);
}

std::string CacheEntry::read(const std::string& run_folder) const {
  try {
    const FileReader file(path(run_folder));
    std::string content = file.read(0, file.size() - static_cast<int64_t>(kChecksumBytes));
    if (file.read(std::ssize(content), kChecksumBytes) != checksum_of(content)) content.clear();
    return content;
  } catch (const IoError&) {
    return "";
  }
}

void CacheEntry::write(std::string content, const std::string& run_folder) const {
  try {
    content += checksum_of(content);
    if (!run_folder.empty()) make_folders(run_folder);
    write_file(path(run_folder), content);
    if (run_folder.empty()) trim_cache(Cache::Indexes);
  } catch (const IoError& error) {
    if (!run_folder.empty()) throw;
    notice(
        "the data will be read through again at the next start, unless RESNET_CACHE_DIR names a usable "
        "folder ({})",
        error.what());
  }
}

}  // namespace resnet
