#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/notice.h"
#include "data/classes.h"
#include "data/contents.h"
#include "data/layout.h"
#include "data/shard_index.h"
#include "io/file.h"
#include "io/text.h"

namespace resnet {
namespace {

class ShardSource : public Source {
 public:
  explicit ShardSource(std::vector<Shard> shards) : shards_(std::move(shards)) {
    for (const Shard& shard : shards_) starts_.push_back(starts_.back() + std::ssize(shard.offsets) - 1);
  }

  Example read(int64_t index) const override {
    const Shard& shard = find(index);
    const FileReader file(
        shard.plain_path);  // opened anew, since a process may hold fewer files than there are shards
    if (file.size() != shard.offsets.back())
      throw IoError(fmt::format("{}: changed while in use; start again", shard.path));
    ImageRecord record = read_image_record(file, shard.offsets[index], shard.offsets[index + 1]);
    Example example = {.file = std::move(record.encoded)};
    const auto edge = [](float value) { return std::isnan(value) ? 0 : std::clamp(value, 0.0F, 1.0F); };
    for (size_t i = 0;
         i < std::min({record.ymin.size(), record.xmin.size(), record.ymax.size(), record.xmax.size()}); ++i)
      example.boxes.push_back(
          {edge(record.ymin[i]), edge(record.xmin[i]), edge(record.ymax[i]), edge(record.xmax[i])});
    return example;
  }

  std::string name(int64_t index) const override {
    const Shard& shard = find(index);
    return fmt::format("{}, offset {}", shard.path, shard.offsets[index]);
  }

 private:
  /// Leaves `index` counting from the start of its shard.
  const Shard& find(int64_t& index) const {
    const auto start = std::ranges::upper_bound(starts_, index) - 1;
    index -= *start;
    return shards_.at(start - starts_.begin());
  }

  std::vector<Shard> shards_;
  std::vector<int64_t> starts_ = {0};
};

/// Lists, checksums and indexes often lie beside shards, under names like theirs.
bool could_be_shard(const std::string& path) {
  constexpr std::string_view kOthers[] = {"csv", "tsv", "txt",    "json", "md",  "idx", "index",
                                          "crc", "md5", "sha256", "zip",  "tar", "log"};
  return std::ranges::count(kOthers, extension_of(path)) == 0 && !has_image_extension(path) &&
         !is_clutter(base_name(path)) && is_file(path);
}

bool is_shard_name(std::string_view name, std::string_view split) {
  const std::string lower = lower_ascii(name);
  if (!lower.starts_with(split)) return false;
  const std::string_view rest = std::string_view(lower).substr(split.size());
  const bool says_so = rest.find(".tfrec") != std::string_view::npos;
  return rest.starts_with('-') || (says_so && (rest.starts_with('.') || rest.starts_with('_')));
}

std::vector<std::string> shards_in(const std::string& folder, std::span<const std::string_view> split_names) {
  std::vector<std::string> paths;
  if (!is_folder(folder)) return paths;
  const std::vector<std::string> names = list_folder(folder);
  for (const std::string_view split : split_names) {
    for (const std::string& name : names) {
      if (is_shard_name(name, split) && could_be_shard(join_path(folder, name)))
        paths.push_back(join_path(folder, name));
    }
    if (!paths.empty()) break;
  }
  return paths;
}

std::vector<std::string> shards_matching(const std::string& pattern, std::string_view flag) {
  std::vector<std::string> paths = match_paths(is_folder(pattern) ? join_path(pattern, "*") : pattern);
  std::erase_if(paths, [](const std::string& path) { return !could_be_shard(path); });
  if (paths.empty()) fail("{}: matches no TFRecord file; check --{}", pattern, flag);
  return paths;
}

/// Of files named like train-00007-of-01024, all must be there, and each once.
void require_complete_sets(const std::vector<std::string>& paths) {
  constexpr std::string_view kDigits = "0123456789";
  std::map<std::string, std::pair<int64_t, std::set<int64_t>>> sets;
  for (const std::string& path : paths) {
    const std::string name = base_name(path);
    const size_t of = name.rfind("-of-");
    if (of == std::string::npos || of == 0) continue;
    const size_t first_digit = name.find_last_not_of(kDigits, of - 1) + 1;
    const auto number = parse_integer(name.substr(first_digit, of - first_digit));
    const auto total = parse_integer(name.substr(of + 4, name.find_first_not_of(kDigits, of + 4) - of - 4));
    if (!number || !total) continue;
    auto& [expected, present] = sets.try_emplace(join_path(parent_path(path), name.substr(0, first_digit)),
                                                 *total, std::set<int64_t>{})
                                    .first->second;
    if (expected != *total || !present.insert(*number).second)
      fail(
          "{}: belongs to a second set of shards under the same name, so images would count twice; move one "
          "set away",
          path);
  }
  for (const auto& [prefix, set] : sets) {
    const auto& [expected, present] = set;
    if (std::ssize(present) >= expected) continue;
    int64_t missing = present.contains(expected) ? 1 : 0;
    while (present.contains(missing)) ++missing;
    fail(
        "{}*: the set is incomplete, with {} of its {} shards, and the first missing is {:05}; copy the rest "
        "or convert again",
        prefix, present.size(), expected, missing);
  }
}

void require_finished_conversion(const std::string& folder) {
  const std::string state = conversion_state(folder);
  if (!state.empty() && !state.ends_with(kConversionFinished))
    fail(
        "{}: its conversion is unfinished; run the same `resnet convert` again, and it will go on where it "
        "stopped",
        folder);
}

/// Works out the classes, and which of them each stored label means.
class LabelReading {
 public:
  LabelReading(const DataRequest& request, std::string origin, std::optional<LabelsFile> file)
      : request_(request), origin_(std::move(origin)), count_(request.options.num_label_classes) {
    if (file) known_names_ = std::move(file->names);
    if (file) count_ = std::ssize(known_names_);
    if (count_ || !request.for_evaluation()) return;
    const std::vector<std::string>& model = *request.model_classes;
    count_ = std::ssize(model) - (are_official_imagenet(model) && !request.trained_on ? 1 : 0);
  }

  /// False if `summary` leaves it open.
  bool settle(const RecordSummary& summary) {
    std::set<int64_t> used;
    for (const auto& [label, name] : summary.names) used.insert(label);
    const bool named = has_distinct_names(summary);
    offset_ = request_.options.label_offset;
    if (named && !offset_ && settle_by_name(summary, used)) return true;
    if (!offset_) offset_ = infer_label_offset(used, count_);
    if (!offset_ && request_.trained_on) offset_ = request_.trained_on->label_offset;
    if (!offset_) return false;
    settle_by_offset(summary, *offset_, named);
    return true;
  }

  [[noreturn]] void fail_unsettled(const RecordSummary& summary) const {
    std::set<int64_t> used;
    for (const auto& [label, name] : summary.names) used.insert(label);
    fail_ambiguous_offset(origin_, used);
  }

  /// Labels out of range become -1, and problems.
  void apply(Split& split, std::vector<Problem>& problems) const {
    for (int64_t i = 0; i < split.size(); ++i) {
      int32_t& label = split.labels[i];
      const auto found = classes_of_.find(label);
      if (found == classes_of_.end() && label != ShardIndex::kNoLabel) {
        const int first = offset_.value_or(0);
        problems.push_back({split.name(i), "label_out_of_range",
                            fmt::format("its label {} is outside {} to {}; correct it, or check "
                                        "--label_offset and the list of classes",
                                        label, first, std::ssize(names_) - 1 + first),
                            true});
      }
      label = found == classes_of_.end() ? -1 : found->second;
    }
  }

  const std::vector<std::string>& names() const { return names_; }
  std::optional<int> offset() const { return offset_; }

 private:
  static bool has_distinct_names(const RecordSummary& summary) {
    std::set<std::string> names = {""};
    for (const auto& [label, name] : summary.names) names.insert(class_name(name));
    return names.size() == summary.names.size() + 1;
  }

  /// Records that name their class need no offset, if those names are the labels file's or the model's.
  bool settle_by_name(const RecordSummary& summary, const std::set<int64_t>& used) {
    const std::vector<std::string>& names =
        known_names_.empty() && request_.for_evaluation() ? *request_.model_classes : known_names_;
    if (are_numbered(names)) return false;
    const std::map<std::string, int32_t> positions = class_positions(names);
    std::map<int32_t, int32_t> classes;
    std::set<int64_t> offsets;
    for (const auto& [label, name] : summary.names) {
      const auto found = positions.find(class_name(name));
      if (found == positions.end()) return false;
      classes[label] = found->second;
      offsets.insert(int64_t{label} - found->second);
    }
    // A label that is out of range is refused, whatever its record is called.
    if (!known_names_.empty() && (*used.begin() < 0 || *used.rbegin() > std::ssize(names))) return false;
    if (offsets.size() == 1) offset_ = static_cast<int>(*offsets.begin());
    classes_of_ = std::move(classes);
    names_ = names;
    return true;
  }

  void settle_by_offset(const RecordSummary& summary, int offset, bool named) {
    int64_t highest = -1;
    for (const auto& [label, name] : summary.names) {
      const int64_t position = int64_t{label} - offset;
      if (position < 0 || position >= count_.value_or(kMaxClasses)) continue;
      classes_of_[label] = static_cast<int32_t>(position);
      highest = position;
    }
    names_ = known_names_.empty() ? numbered_classes(count_.value_or(highest + 1)) : known_names_;
    if (!known_names_.empty() || !named) return;
    // A model without names is matched by position, which names for only some of its classes would hinder.
    if (request_.for_evaluation() && are_numbered(*request_.model_classes)) return;
    std::vector<std::string> names = names_;
    for (const auto& [label, position] : classes_of_) names[position] = class_name(summary.names.at(label));
    if (class_positions(names).size() == names.size()) names_ = std::move(names);
  }

  const DataRequest& request_;
  std::string origin_;
  std::optional<int64_t> count_;
  std::vector<std::string> known_names_;
  std::optional<int> offset_;
  std::vector<std::string> names_;
  std::map<int32_t, int32_t> classes_of_;
};

Split shard_split(ShardIndex index, const LabelReading& reading, std::vector<Problem>& problems) {
  for (const Shard& shard : index.shards) {
    if (shard.offsets.size() == 1)
      problems.push_back({shard.path, "empty_shard", "it holds no records; copy it again if it should"});
  }
  Split split = {.source = std::make_shared<ShardSource>(std::move(index.shards)),
                 .labels = std::move(index.labels)};
  reading.apply(split, problems);
  split.fingerprint = split_fingerprint(split.labels, index.digests);
  return split;
}

/// Without one usable record there are no classes, and the first record's fault is the best clue.
void require_usable_record(const ShardIndex& index) {
  if (index.shards.empty() || !index.summary.names.empty()) return;
  const ShardSource source(index.shards);
  try {
    if (!index.labels.empty()) source.read(0);
  } catch (const BadImage& error) {
    fail(
        "{}: {}, and no other record is usable either; the shards must have ImageNet's schema, as `resnet "
        "convert` writes it",
        source.name(0), error.what());
  }
  fail("{}: is empty, as are any other shards of its split; copy them again", index.shards[0].path);
}

Contents read_shards(const DataRequest& request, const std::vector<std::string>& train_paths,
                     const std::vector<std::string>& validation_paths) {
  const std::string folder = parent_path(train_paths.empty() ? validation_paths[0] : train_paths[0]);
  ShardIndex validation = index_shards(validation_paths);
  ShardIndex train = request.for_evaluation() ? ShardIndex{} : index_shards(train_paths);
  require_usable_record(train);
  require_usable_record(validation);
  RecordSummary summary = validation.summary;
  summary.add(train.summary);
  LabelReading reading(request, folder, find_labels_file(request.options, folder));
  if (!reading.settle(summary)) {
    if (request.for_evaluation()) summary.add(index_shards(train_paths).summary);
    if (!reading.settle(summary)) reading.fail_unsettled(summary);
  }
  if (reading.offset()) notice("{}: the records' labels count from {}", folder, *reading.offset());
  Contents contents = {
      .dataset = {.kind = "TFRecord shards",
                  .class_names = reading.names(),
                  .image_shape = summary.shapes.uniform()},
      .origin = folder,
      .provenance = {.label_offset = reading.offset(), .sample = train.summary.provenance.sample}};
  contents.dataset.train = shard_split(std::move(train), reading, contents.problems);
  contents.dataset.validation = shard_split(std::move(validation), reading, contents.problems);
  return contents;
}

}  // namespace

std::optional<Contents> open_shards(const DataRequest& request) {
  const DataOptions& options = request.options;
  const std::span<const std::string_view> names = kSplitNames;
  if (!options.data_dir.empty()) require_finished_conversion(options.data_dir);
  const auto find = [&](const std::string& pattern, std::string_view flag,
                        std::span<const std::string_view> split) {
    std::vector<std::string> paths =
        pattern.empty() ? shards_in(options.data_dir, split) : shards_matching(pattern, flag);
    if (!paths.empty()) require_finished_conversion(parent_path(paths[0]));
    return paths;
  };
  const std::vector<std::string> train = find(options.train_data_path, "train_data_path", names.first(1));
  const std::vector<std::string> validation =
      find(options.eval_data_path, "eval_data_path", names.subspan(1));
  if (train.empty() && validation.empty()) return std::nullopt;
  if (!request.for_evaluation()) require_complete_sets(train);
  require_complete_sets(validation);
  if (request.for_evaluation() && validation.empty())
    fail("{}: has no validation-* shards beside it; name the shards to score with --eval_data_path",
         train[0]);
  return read_shards(request, train, validation);
}

}  // namespace resnet
