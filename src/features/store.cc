// A body's entry in the cache is a folder of two files, which grow together:
//
//   records   for each image: its digest, its features, and a CRC32C of both
//   index     for each record: the digest's first word, so that opening need not read the records
//
// A writer locks the index, and writes the records before their index entries. What a kill leaves beyond the
// last whole entry is overwritten by the next writer. Readers take no lock: the index only says where to
// look, and a record counts if its own digest and checksum are right.
#include "features/store.h"

#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>

#include "core/notice.h"
#include "data/cache/disk_cache.h"
#include "io/cache.h"
#include "io/crc32c.h"
#include "io/file.h"
#include "io/sha256.h"

namespace resnet {
namespace {

constexpr int64_t kIndexEntryBytes = sizeof(ImageDigest::value_type);

std::string record_of(const FeatureStore::Row& row) {
  Packer record;
  record.put(row.image);
  record.bytes.append(reinterpret_cast<const char*>(row.features.data()), row.features.size_bytes());
  record.put(crc32c(record.bytes));
  return std::move(record.bytes);
}

void write_at(const Descriptor& file, int64_t offset, std::string_view bytes, const std::string& path) {
  if (lseek(file.number(), offset, SEEK_SET) < 0) fail_io(path, "write");
  write_all(file.number(), bytes, path);
}

std::string private_folder_for(const std::string& key) {
  cache_folder(Cache::Features);  // throws if there is none to trim
  // An entry that is in use is never dropped, so this is the moment for one that has outgrown the limit
  // alone.
  trim_cache(Cache::Features);
  std::string folder = use_cache_entry(Cache::Features, sha256(fmt::format("user {} {}", geteuid(), key)));
  if (mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST) fail_io(folder, "make the folder");
  return folder;
}

}  // namespace

FeatureStore::FeatureStore(const std::string& key, int64_t width) : width_(width) {
  try {
    const std::string folder = private_folder_for(key);
    records_path_ = join_path(folder, "records");
    index_path_ = join_path(folder, "index");
    records_.emplace(records_path_, O_RDONLY | O_CREAT, "write");
    if (is_file(index_path_)) read_new_index_entries();
  } catch (const IoError& error) {
    stop_adding(error.what());
  }
}

int64_t FeatureStore::record_bytes() const {
  return static_cast<int64_t>(sizeof(ImageDigest) + width_ * sizeof(float) + sizeof(uint32_t));
}

bool FeatureStore::find(const ImageDigest& image, std::span<float> features) const {
  std::vector<int64_t> candidates;
  {
    const std::scoped_lock lock(mutex_);
    const auto [first, last] = records_by_prefix_.equal_range(image[0]);
    for (auto entry = first; entry != last; ++entry) candidates.push_back(entry->second);
  }
  for (const int64_t candidate : candidates) {
    std::string record(record_bytes(), '\0');
    const int64_t offset = candidate * record_bytes();
    if (pread(records_.value().number(), record.data(), record.size(), offset) != record_bytes()) continue;
    std::memcpy(features.data(), record.data() + sizeof(ImageDigest), features.size_bytes());
    const bool is_sound = record == record_of({image, features});
    if (is_sound) return true;
  }
  return false;
}

void FeatureStore::add(std::vector<Row> rows) {
  if (rows.empty() || !can_add_) return;
  try {
    append(std::move(rows));
  } catch (const IoError& error) {
    stop_adding(error.what());
  }
}

void FeatureStore::append(std::vector<Row> rows) {
  const Descriptor index(index_path_, O_WRONLY | O_CREAT, "write");
  // Where the file system has no locks, two writers may spoil each other's records, which readers then
  // refuse.
  flock(index.number(), LOCK_EX);
  read_new_index_entries();
  std::vector<float> unused(width_);
  std::erase_if(rows, [&](const Row& row) { return find(row.image, unused); });

  std::string records;
  Packer entries;
  for (const Row& row : rows) {
    records += record_of(row);
    entries.put(row.image[0]);
  }
  write_at({records_path_, O_WRONLY, "write"}, record_count_ * record_bytes(), records, records_path_);
  write_at(index, record_count_ * kIndexEntryBytes, entries.bytes, index_path_);
  read_new_index_entries();
}

void FeatureStore::read_new_index_entries() {
  const FileReader index(index_path_);
  const int64_t count = index.size() / kIndexEntryBytes;
  record_count_ = std::min(record_count_, count);  // it may have been cut meanwhile
  std::vector<uint64_t> prefixes(count - record_count_);
  index.read(record_count_ * kIndexEntryBytes, std::as_writable_bytes(std::span(prefixes)));
  const std::scoped_lock lock(mutex_);
  for (const uint64_t prefix : prefixes) records_by_prefix_.emplace(prefix, record_count_++);
}

void FeatureStore::stop_adding(std::string_view cause) {
  can_add_ = false;
  notice("New features cannot be stored, and will be computed again next time ({}).", cause);
}

void FeatureStore::trim() const {
  if (can_add_) trim_cache(Cache::Features);
}

}  // namespace resnet
