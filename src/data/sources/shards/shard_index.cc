#include "data/sources/shards/shard_index.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "core/machine.h"
#include "core/random.h"
#include "data/cache/disk_cache.h"
#include "data/provenance.h"
#include "data/sources/scan.h"
#include "formats/tfrecord.h"
#include "image/codecs/decode.h"
#include "io/cache.h"
#include "io/file.h"
#include "io/google/storage.h"
#include "io/inflate.h"
#include "io/sha256.h"
#include "io/writer_lock.h"

namespace resnet {
namespace {

std::string header_at(const FileReader& file, int64_t offset) {
  return file.read(offset, std::min(kRecordHeaderBytes, file.size() - offset));
}

/// The first record header at or after `from`, or the file's end.
int64_t find_header(const FileReader& file, int64_t from) {
  constexpr int64_t kWindow = 1 << 20;
  for (int64_t start = from; start < file.size(); start += kWindow) {
    const std::string bytes = file.read(start, std::min(kWindow + kRecordHeaderBytes, file.size() - start));
    for (int64_t at = 0; at < kWindow && at + kRecordHeaderBytes <= std::ssize(bytes); ++at) {
      const std::string_view rest = std::string_view(bytes).substr(at);
      // A header begins with a little-endian 64-bit length. Its top bytes rule most places out without a CRC.
      const bool plausible_length = rest[5] == 0 && rest[6] == 0 && rest[7] == 0;
      if (plausible_length && record_length(rest)) return start + at;
    }
  }
  return file.size();
}

int64_t record_end(const FileReader& file, int64_t begin) {
  const std::optional<uint64_t> length = record_length(header_at(file, begin));
  const int64_t room = file.size() - begin - kRecordFrameBytes;
  if (length && room >= 0 && *length <= static_cast<uint64_t>(room))
    return begin + kRecordFrameBytes + static_cast<int64_t>(*length);
  return find_header(file, begin + 1);
}

/// Every start asks this of every shard, so a remote one is read without a FileReader's look-ahead.
std::string first_header(const std::string& path) {
  const auto object = is_remote(path) ? cloud::find_object(canonical_path(path)) : std::nullopt;
  return object ? cloud::read_object(*object, 0, std::min(kRecordHeaderBytes, object->size))
                : header_at(FileReader(path), 0);
}

/// The file itself, or if it is compressed, a copy in the cache that is not.
std::string unpacked_path(const std::string& path) {
  const std::string start = first_header(path);
  if (record_length(start) || !looks_compressed(start)) return path;  // a record, too, may begin as gzip does
  const std::string folder = use_cache_entry_for_file(Cache::Unpacked, path);
  std::string copy = join_path(folder, "records");
  if (is_file(copy)) return copy;
  make_folders(folder);
  const WriterLock lock = WriterLock::acquire(folder + ".lock");
  if (is_file(copy)) return copy;
  remove_unused_versions(Cache::Unpacked, path);
  for (const std::string& unfinished : list_folder(folder)) remove_file(join_path(folder, unfinished));
  AtomicWriter writer(copy);
  inflate_file(path, [&](std::string_view piece) { writer.write(piece); });
  writer.commit();
  trim_cache(Cache::Unpacked);
  return copy;
}

/// What reading one shard through yields, besides its offsets.
struct ShardScan {
  std::vector<int32_t> labels;
  std::vector<uint64_t> keys;
  uint64_t digest = 0;
  RecordSummary summary;
  std::vector<std::vector<int32_t>> label_lists;

  static int32_t narrowed(int64_t label) {
    return static_cast<int32_t>(std::clamp<int64_t>(label, ShardIndex::kListed + 1, INT32_MAX));
  }

  void label_last(const ImageRecord& record) {
    if (record.labels) {
      labels.back() = ShardIndex::kListed;
      std::vector<int32_t>& list = label_lists.emplace_back();
      for (size_t i = 0; i < record.labels->size(); ++i) {
        list.push_back(narrowed((*record.labels)[i]));
        summary.add_name(list.back(), i < record.texts.size() ? record.texts[i] : "");
      }
      return;
    }
    labels.back() = narrowed(record.label.value_or(ShardIndex::kUnlabelled));
    summary.has_other_names |= record.has_other_names;
    const bool is_unlabelled = record.has_other_names && labels.back() == ShardIndex::kUnlabelled;
    if (!is_unlabelled) summary.add_name(labels.back(), record.synset.empty() ? record.text : record.synset);
  }

  void describe_last(const ImageRecord& record) {
    label_last(record);
    const uint64_t key = content_key(record.encoded);
    keys.back() = key;
    digest = mix_bits(digest) ^ key;
    if (!summary.shapes.mixed()) summary.shapes.add(read_header(record.encoded).shape);
  }
};

ShardScan scan_shard(Shard& shard, const FeatureNames& other_names) {
  const std::shared_ptr<const FileReader> opened = shard.open();
  const FileReader& file = *opened;
  if (file.size() > kRecordHeaderBytes && !record_length(header_at(file, 0)) &&
      find_header(file, 1) == file.size())
    fail("{}: is no TFRecord file, plain or compressed; copy it again, or move it away from the shards",
         shard.path);
  ShardScan scan;
  shard.offsets = {0};
  for (int64_t begin = 0; begin < file.size(); begin = shard.offsets.back()) {
    shard.offsets.push_back(record_end(file, begin));
    scan.labels.push_back(ShardIndex::kNoLabel);
    scan.keys.push_back(0);
    try {
      scan.describe_last(read_image_record(file, begin, shard.offsets.back(), other_names));
    } catch (const BadImage&) {
      continue;  // whoever comes to read it reports it
    }
  }
  shard.offsets.shrink_to_fit();
  return scan;
}

void scan_shards(ShardIndex& index, const FeatureNames& other_names) {
  std::vector<std::vector<uint64_t>> keys(index.shards.size());
  std::vector<std::vector<int32_t>> labels(index.shards.size());
  std::vector<std::vector<std::vector<int32_t>>> lists(index.shards.size());
  index.digests.resize(index.shards.size());
  std::mutex mutex;
  scan_in_parallel("indexing shards", std::ssize(index.shards), [&](int64_t i) {
    ShardScan scan = scan_shard(index.shards[i], other_names);
    keys[i] = std::move(scan.keys);
    labels[i] = std::move(scan.labels);
    lists[i] = std::move(scan.label_lists);
    index.digests[i] = scan.digest;
    const std::lock_guard lock(mutex);
    index.summary.add(scan.summary);
  });
  for (const std::vector<int32_t>& part : labels)
    index.labels.insert(index.labels.end(), part.begin(), part.end());
  for (const std::vector<uint64_t>& part : keys)
    index.keys.insert(index.keys.end(), part.begin(), part.end());
  for (auto& part : lists) std::ranges::move(part, std::back_inserter(index.label_lists));
}

std::string pack_index(const ShardIndex& index) {
  Packer out;
  for (const Shard& shard : index.shards) out.put_list(shard.offsets);
  out.put_list(index.labels);
  for (const std::vector<int32_t>& list : index.label_lists) out.put_list(list);
  out.put_list(index.keys);
  out.put_list(index.digests);
  out.put(index.summary.has_other_names);
  out.put(index.summary.shapes);
  for (const auto& [label, name] : index.summary.names) {
    out.put(label);
    out.put_list(name);
  }
  return std::move(out.bytes);
}

void unpack_index(ShardIndex& index, Unpacker in) {
  for (Shard& shard : index.shards) shard.offsets = in.take_list<std::vector<int64_t>>();
  index.labels = in.take_list<std::vector<int32_t>>();
  index.label_lists.resize(std::ranges::count(index.labels, ShardIndex::kListed));
  for (std::vector<int32_t>& list : index.label_lists) list = in.take_list<std::vector<int32_t>>();
  index.keys = in.take_list<std::vector<uint64_t>>();
  index.digests = in.take_list<std::vector<uint64_t>>();
  index.summary.has_other_names = in.take<bool>();
  index.summary.shapes = in.take<ShapeTally>();
  while (!in.bytes.empty()) {
    const auto label = in.take<int32_t>();
    index.summary.names[label] = in.take_list<std::string>();
  }
}

}  // namespace

void RecordSummary::add_name(int32_t label, const std::string& name) {
  const auto [entry, added] = names.try_emplace(label, name);
  if (!added && entry->second != name) entry->second.clear();
}

void RecordSummary::add(const RecordSummary& other) {
  for (const auto& [label, name] : other.names) add_name(label, name);
  shapes.add(other.shapes);
  has_other_names |= other.has_other_names;
}

ImageRecord read_image_record(const FileReader& file, int64_t begin, int64_t end,
                              const FeatureNames& other_names) {
  const std::optional<uint64_t> length = record_length(header_at(file, begin));
  if (!length) throw BadImage("the record's header is cut short or fails its CRC");
  if (*length > kMaxRecordBytes)
    throw BadImage(fmt::format("the record claims {} bytes, more than the limit of {}", *length,
                               format_bytes(kMaxRecordBytes)));
  if (static_cast<int64_t>(*length) + kRecordFrameBytes != end - begin)
    throw BadImage("the record is cut short");
  const std::string bytes = file.read(begin, end - begin);
  const std::optional<std::string_view> payload = record_payload(bytes);
  if (!payload) throw BadImage("the record is damaged: it fails its CRC");
  std::optional<ImageRecord> record = parse_image_record(*payload, other_names);
  if (!record) throw BadImage("the record is no tf.Example");
  if (record->encoded.empty()) throw BadImage("the record has no image/encoded");
  if (!record->label && !record->labels && !record->has_other_names)
    throw BadImage("the record has no image/class/label of one integer");
  return std::move(*record);
}

Shard shard_of_file(const std::string& path, const std::string& plain,
                    const std::shared_ptr<PieceCache>& cache) {
  const FileInfo info = file_info(path).value_or(FileInfo{});
  Shard shard = {path, info.version, is_remote(plain),
                 [plain] { return std::make_shared<const FileReader>(plain); }};
  if (shard.remote) shard.open = [file = cache->open_remote(plain, info)] { return file; };
  return shard;
}

std::vector<Shard> shards_of_files(const std::vector<std::string>& paths,
                                   const std::shared_ptr<PieceCache>& cache) {
  std::vector<Shard> shards(paths.size());
  scan_in_parallel("unpacking shards", std::ssize(paths),
                   [&](int64_t i) { shards[i] = shard_of_file(paths[i], unpacked_path(paths[i]), cache); });
  return shards;
}

std::string cached_index(std::string_view layout, const std::vector<Shard>& shards,
                         const DataOptions& options, FunctionRef<std::string()> scan) {
  Packer versions;
  versions.put(shards.size());
  for (const Shard& shard : shards) versions.put(shard.version);
  const auto is_current = [&](const std::string& packed) { return packed.starts_with(versions.bytes); };
  const bool remote = shards[0].remote;
  const CacheEntry entry(fmt::format("{} {} {}", layout, shards.size(),
                                     remote ? shards[0].path : canonical_path(shards[0].path)));
  const bool uses_run_copy = remote && !options.index_dir.empty();
  std::string packed = uses_run_copy ? entry.read(options.index_dir) : "";
  const bool run_copy_is_stale = uses_run_copy && !is_current(packed);
  if (!is_current(packed)) packed = entry.read();
  if (!is_current(packed)) {
    packed = versions.bytes + scan();
    entry.write(packed);
  }
  if (run_copy_is_stale && options.writes_index) entry.write(packed, options.index_dir);
  packed.erase(0, versions.bytes.size());
  return packed;
}

ShardIndex index_shards(std::vector<Shard> shards, const DataOptions& options,
                        const FeatureNames& other_names) {
  if (shards.empty()) return {};
  const std::string layout =
      fmt::format("shards 4 {} {}", other_names.image, fmt::join(other_names.labels, " "));
  const std::string packed = cached_index(layout, shards, options, [&] {
    ShardIndex scanned = {.shards = shards};
    scan_shards(scanned, other_names);
    return pack_index(scanned);
  });
  ShardIndex index = {.shards = std::move(shards)};
  unpack_index(index, {packed});
  return index;
}

}  // namespace resnet
