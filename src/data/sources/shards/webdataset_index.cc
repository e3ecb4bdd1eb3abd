#include "data/sources/shards/webdataset_index.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <unordered_map>

#include "core/error.h"
#include "core/json.h"
#include "data/cache/disk_cache.h"
#include "data/classes.h"
#include "data/provenance.h"
#include "data/sources/layout.h"
#include "data/sources/scan.h"
#include "formats/archive.h"
#include "formats/tfrecord.h"
#include "image/codecs/decode.h"
#include "io/text.h"

namespace resnet {
namespace {

constexpr int64_t kMaxLabelFileBytes = 1 << 20;

/// A file's part in a sample.
struct Member {
  std::string sample;  ///< its path, less the extension
  bool is_image = false;
  LabelPlace label_place = LabelPlace::None;
};

/// WebDataset's key ends at the first dot of a file's name.
std::string key_of(const std::string& path) { return path.substr(0, path.find('.', path.rfind('/') + 1)); }

Member member_of(const std::string& name) {
  constexpr std::pair<std::string_view, LabelPlace> kLabelEndings[] = {
      {".cls", LabelPlace::Cls},   {".cls.txt", LabelPlace::Cls}, {".class", LabelPlace::Cls},
      {".label", LabelPlace::Cls}, {".json", LabelPlace::Json},   {".txt", LabelPlace::Text}};
  if (is_clutter(base_name(name))) return {};
  if (has_image_extension(name)) return {.sample = stem_of(name), .is_image = true};
  for (const auto& [ending, place] : kLabelEndings) {
    if (lower_ascii(name).ends_with(ending))
      return {.sample = name.substr(0, name.size() - ending.size()), .label_place = place};
  }
  return {};
}

std::string label_in_json(std::string_view text) {
  const Json json = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  for (const char* name :
       {"label", "cls", "class", "class_name", "class_id", "label_id", "category", "target"}) {
    if (!json.contains(name)) continue;
    const Json& value = json.at(name);
    if (value.is_string()) return value.get<std::string>();
    return value.is_number() || value.is_boolean() ? value.dump() : "";
  }
  return "";
}

/// Empty if it gives no label, as -1 does.
std::string label_in(std::string_view text, LabelPlace place, std::string_view origin) {
  std::string label = class_name(place == LabelPlace::Json ? label_in_json(text) : decode_text(text, origin));
  const std::optional<int64_t> number =
      parse_integer(label.ends_with(".0") ? label.substr(0, label.size() - 2) : label);
  if (!number) return label;
  return *number == ShardIndex::kUnlabelled ? "" : std::to_string(*number);
}

/// Puts the files of each sample together, also where they are not adjacent.
class TarScan {
 public:
  void add_image(const std::string& name, int64_t offset, std::string_view bytes) {
    Gathered& gathered = sample_lacking(name, [](const Gathered& known) { return known.has_image; });
    gathered.has_image = true;
    gathered.sample.offset = offset;
    gathered.sample.bytes = std::ssize(bytes);
    gathered.sample.key = content_key(bytes);
    try {
      if (!index_.shapes.mixed()) index_.shapes.add(read_header(bytes).shape);
    } catch (const BadImage&) {
      return;  // whoever comes to read it reports it
    }
  }

  void add_label(const std::string& name, LabelPlace place, const std::string& label) {
    const auto slot = static_cast<size_t>(place);
    Gathered& gathered = sample_lacking(name, [&](const Gathered& known) { return known.has_label[slot]; });
    gathered.has_label[slot] = true;
    if (label.empty() && place == LabelPlace::Json) return;  // it is about something else
    if (place > gathered.sample.label_place) return;
    gathered.sample.label_place = place;
    gathered.label = label;
  }

  void pass_over() { ++index_.passed_over; }

  TarIndex finish(const std::string& shard) {
    join_by_keys(shard);
    std::unordered_map<std::string, int32_t> positions;
    for (Gathered& gathered : gathered_) {
      if (!gathered.has_image) {
        index_.passed_over += std::ranges::count(gathered.has_label, true);
        continue;
      }
      if (!gathered.label.empty()) {
        const auto [position, is_new] = positions.try_emplace(gathered.label, positions.size());
        if (is_new) index_.labels.push_back(gathered.label);
        gathered.sample.label = position->second;
      }
      index_.samples.push_back(gathered.sample);
    }
    return std::move(index_);
  }

 private:
  struct Gathered {
    TarSample sample;
    std::string label;
    bool has_image = false;
    std::array<bool, static_cast<size_t>(LabelPlace::None)> has_label = {};
  };

  /// Gives 17.rgb.jpg the label in 17.cls. One of the image's own name comes first, so cat.1.jpg keeps
  /// cat.1.cls.
  void join_by_keys(const std::string& shard) {
    std::unordered_multimap<std::string, Gathered*> unlabelled;
    for (const auto& [name, place] : places_) {
      if (gathered_[place].has_image && gathered_[place].label.empty())
        unlabelled.emplace(key_of(name), &gathered_[place]);
    }
    for (const auto& [name, place] : places_) {
      Gathered& labelled = gathered_[place];
      if (labelled.has_image || labelled.label.empty() || !unlabelled.contains(key_of(name))) continue;
      if (unlabelled.count(key_of(name)) > 1)
        fail("{}: its sample '{}' has several images; write it again with one", shard, key_of(name));
      Gathered& image = *unlabelled.find(key_of(name))->second;
      if (labelled.sample.label_place >= image.sample.label_place) continue;
      image.label = labelled.label;
      image.sample.label_place = labelled.sample.label_place;
      labelled.has_label = {};
    }
  }

  /// A name that comes again, with a file that its sample has already, begins a new sample.
  Gathered& sample_lacking(const std::string& name, FunctionRef<bool(const Gathered&)> has_it) {
    const auto [place, is_new] = places_.try_emplace(name, gathered_.size());
    if (is_new || has_it(gathered_[place->second])) {
      place->second = gathered_.size();
      gathered_.emplace_back();
    }
    return gathered_[place->second];
  }

  TarIndex index_;
  std::vector<Gathered> gathered_;
  std::unordered_map<std::string, size_t> places_;
};

/// As in train-000123.tar or 00123.tar.
bool has_shard_number(const std::string& path) {
  const std::string name = base_name(path);
  const std::string stem = name.substr(0, name.rfind(".t"));
  const std::string last_part = stem.substr(stem.find_last_of("-_") + 1);
  return last_part.starts_with('0') && parse_integer(last_part);
}

void pack_index(const TarIndex& index, Packer& out) {
  out.put(index.file_bytes);
  out.put_list(index.samples);
  out.put(index.shapes);
  out.put(index.passed_over);
  out.put(index.labels.size());
  for (const std::string& label : index.labels) out.put_list(label);
}

TarIndex unpack_index(Unpacker& in) {
  TarIndex index;
  index.file_bytes = in.take<int64_t>();
  index.samples = in.take_list<std::vector<TarSample>>();
  index.shapes = in.take<ShapeTally>();
  index.passed_over = in.take<int64_t>();
  index.labels.resize(std::min(in.take<size_t>(), index.samples.size()));
  for (std::string& label : index.labels) label = in.take_list<std::string>();
  return index;
}

}  // namespace

bool is_webdataset_shard(const std::string& path) {
  constexpr int kEntriesToSee = 200;
  constexpr int64_t kBytesToSee = 64 << 20;
  const FileReader file(path);
  ArchiveReader reader(file);
  std::set<std::string> images, labelled;
  int64_t bytes_left = kBytesToSee;
  for (int seen = 0; seen < kEntriesToSee; ++seen) {
    const std::optional<ArchiveEntry> entry = reader.next();
    if (!entry) break;
    const Member member = member_of(entry->name);
    if (member.label_place == LabelPlace::Cls) return true;
    const std::string key = key_of(member.sample);
    if (member.is_image) images.insert(key);
    if (member.label_place != LabelPlace::None) labelled.insert(key);
    // Images in class folders, too, may have notes beside them.
    const bool is_pair = images.contains(key) && labelled.contains(key);
    if (is_pair && (parent_path(member.sample) == "." || has_shard_number(path))) return true;
    bytes_left -= entry->size;
    if (bytes_left < 0) break;
  }
  return false;
}

TarIndex scan_tar(const FileReader& file) {
  ArchiveReader reader(file);
  TarScan scan;
  while (const std::optional<ArchiveEntry> entry = reader.next()) {
    if (entry->kind == ArchiveEntry::Kind::Folder) continue;
    const Member member = member_of(entry->name);
    const std::optional<int64_t> offset =
        entry->kind == ArchiveEntry::Kind::File ? entry->offset : std::nullopt;
    if (offset && member.is_image && entry->size <= kMaxRecordBytes) {
      scan.add_image(member.sample, *offset, reader.read_all(kMaxRecordBytes));
    } else if (offset && member.label_place != LabelPlace::None && entry->size <= kMaxLabelFileBytes) {
      const std::string origin = file.path() + ", " + entry->name;
      scan.add_label(member.sample, member.label_place,
                     label_in(reader.read_all(kMaxLabelFileBytes), member.label_place, origin));
    } else {
      scan.pass_over();
    }
  }
  TarIndex index = scan.finish(file.path());
  index.file_bytes = file.size();
  return index;
}

std::vector<TarIndex> index_tars(const std::vector<Shard>& shards, const DataOptions& options) {
  if (shards.empty()) return {};
  const std::string packed = cached_index("webdataset 2", shards, options, [&] {
    std::vector<TarIndex> scanned(shards.size());
    scan_in_parallel("indexing shards", std::ssize(shards),
                     [&](int64_t i) { scanned[i] = scan_tar(*shards[i].open()); });
    Packer out;
    for (const TarIndex& index : scanned) pack_index(index, out);
    return std::move(out.bytes);
  });
  Unpacker in{packed};
  std::vector<TarIndex> indexes(shards.size());
  for (TarIndex& index : indexes) index = unpack_index(in);
  return indexes;
}

}  // namespace resnet
