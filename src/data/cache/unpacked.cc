#include "data/cache/unpacked.h"

#include <filesystem>

#include "formats/unpack.h"
#include "io/cache.h"
#include "io/descriptor.h"
#include "io/writer_lock.h"

namespace resnet {
namespace {

void remove_folder(const std::string& folder) {
  std::error_code ignored;  // the next unpacking tries again
  std::filesystem::remove_all(folder, ignored);
}

/// One call for the whole disk costs far less than one for each of a million files.
void sync_disk_of(const std::string& folder) {
  const Descriptor descriptor(folder, O_RDONLY | O_DIRECTORY, "write");
  if (syncfs(descriptor.number()) != 0 && errno != ENOSYS) fail_io(folder, "write");
}

std::string cached_copy(const std::string& path, Cache cache, ArchiveReader::Mode mode) {
  const std::string home = use_cache_entry_for_file(cache, path);
  std::string copy = join_path(home, "files");
  if (is_folder(copy)) return copy;
  const WriterLock lock = WriterLock::acquire(home + ".lock");
  if (is_folder(copy)) return copy;
  remove_unused_versions(cache, path);
  remove_folder(home);  // what a killed process left
  const std::string unfinished = join_path(home, "unfinished");
  try {
    make_folders(unfinished);
    unpack_archive(path, unfinished, mode);
    sync_disk_of(unfinished);
    rename_file(unfinished, copy);
  } catch (...) {
    remove_folder(home);
    throw;
  }
  trim_cache(cache);
  return copy;
}

}  // namespace

std::string unpacked_folder(const std::string& archive) {
  return cached_copy(archive, Cache::Archives, ArchiveReader::Mode::Entries);
}

std::string decompressed_file(const std::string& path) {
  return join_path(cached_copy(path, Cache::Decompressed, ArchiveReader::Mode::Decompress),
                   ArchiveReader::kDecompressedName);
}

}  // namespace resnet
