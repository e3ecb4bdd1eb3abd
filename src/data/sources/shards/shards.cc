#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/notice.h"
#include "data/classes.h"
#include "data/sources/contents.h"
#include "data/sources/shards/shard_index.h"
#include "io/file.h"

namespace resnet {
namespace {

std::vector<Box> boxes_of(const ImageRecord& record) {
  const auto edge = [](float value) { return std::isnan(value) ? 0 : std::clamp(value, 0.0F, 1.0F); };
  const size_t count =
      std::min({record.ymin.size(), record.xmin.size(), record.ymax.size(), record.xmax.size()});
  std::vector<Box> boxes(count);
  for (size_t i = 0; i < count; ++i)
    boxes[i] = {edge(record.ymin[i]), edge(record.xmin[i]), edge(record.ymax[i]), edge(record.xmax[i])};
  return boxes;
}

std::set<int64_t> labels_used(const RecordSummary& summary) {
  std::set<int64_t> used;
  for (const auto& [label, name] : summary.names) used.insert(label);
  return used;
}

class ShardSource : public Source {
 public:
  explicit ShardSource(std::vector<Shard> shards) : shards_(std::move(shards)) {
    for (const Shard& shard : shards_) starts_.push_back(starts_.back() + shard.records());
  }

  Example read(int64_t index) const override {
    const auto [shard, begin, end] = locate(index);
    const std::shared_ptr<const FileReader> opened = shard.open();
    const FileReader& file = *opened;
    if (file.size() != shard.offsets.back())
      throw IoError(fmt::format("{}: changed while in use; start again", shard.path));
    ImageRecord record = read_image_record(file, begin, end);
    std::vector<Box> boxes = boxes_of(record);
    return {.file = std::move(record.encoded), .boxes = std::move(boxes)};
  }

  void prefetch(int64_t index) const override {
    const auto [shard, begin, end] = locate(index);
    if (!shard.remote) return;
    // Reading a byte fetches the whole piece around it, and a record may straddle two.
    for (const int64_t offset : {begin, end - 1}) shard.open()->read(offset, 1);
  }

  std::string name(int64_t index) const override {
    const RecordPlace place = locate(index);
    return fmt::format("{}, offset {}", place.shard.path, place.begin);
  }

 private:
  struct RecordPlace {
    const Shard& shard;
    int64_t begin, end;  ///< in bytes
  };

  RecordPlace locate(int64_t index) const {
    const auto start = std::ranges::upper_bound(starts_, index) - 1;
    const Shard& shard = shards_.at(start - starts_.begin());
    const int64_t record = index - *start;
    return {shard, shard.offsets[record], shard.offsets[record + 1]};
  }

  std::vector<Shard> shards_;
  std::vector<int64_t> starts_ = {0};  ///< the index of each shard's first record
};

/// Works out the classes, and which of them each stored label means.
class LabelReading {
 public:
  LabelReading(const DataRequest& request, std::optional<LabelsFile> file)
      : request_(request), count_(request.options.num_label_classes) {
    if (file) known_names_ = std::move(file->names);
    if (file) count_ = std::ssize(known_names_);
    if (count_ || !request.for_evaluation()) return;
    const std::vector<std::string>& model = *request.model_classes;
    const bool has_background_class = are_official_imagenet(model) && !request.trained_on;
    count_ = std::ssize(model) - (has_background_class ? 1 : 0);
  }

  /// False if `summary` leaves it open.
  bool settle(const RecordSummary& summary) {
    const std::set<int64_t> used = labels_used(summary);
    const bool named = has_distinct_names(summary);
    offset_ = request_.options.label_offset;
    if (named && !offset_ && settle_by_name(summary, used)) return true;
    if (!offset_) offset_ = infer_label_offset(used, count_);
    if (!offset_ && request_.trained_on) offset_ = request_.trained_on->label_offset;
    if (!offset_) return false;
    settle_by_offset(summary, *offset_, named);
    return true;
  }

  /// Labels out of range become -1, and problems.
  void apply(DataSplit& split, std::vector<Problem>& problems) const {
    for (int64_t i = 0; i < split.size(); ++i) {
      int32_t& label = split.labels[i];
      const auto found = classes_of_.find(label);
      if (found == classes_of_.end() && label != ShardIndex::kNoLabel) {
        const int first = offset_.value_or(0);
        problems.push_back(fatal_problem(split.name(i), "label_out_of_range",
                                         fmt::format("its label {} is outside {} to {}; correct it, or check "
                                                     "--label_offset and the list of classes",
                                                     label, first, std::ssize(names_) - 1 + first)));
      }
      label = found == classes_of_.end() ? -1 : found->second;
    }
  }

  const std::vector<std::string>& names() const { return names_; }
  std::optional<int> offset() const { return offset_; }

 private:
  static bool has_distinct_names(const RecordSummary& summary) {
    std::set<std::string> names;
    for (const auto& [label, name] : summary.names) names.insert(class_name(name));
    return !names.contains("") && names.size() == summary.names.size();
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
  std::optional<int64_t> count_;
  std::vector<std::string> known_names_;
  std::optional<int> offset_;
  std::vector<std::string> names_;
  std::map<int32_t, int32_t> classes_of_;
};

DataSplit shard_split(ShardIndex index, const LabelReading& reading, std::vector<Problem>& problems) {
  int64_t remote_bytes = 0;
  for (const Shard& shard : index.shards) {
    if (shard.remote) remote_bytes += shard.offsets.back();
    if (shard.records() == 0)
      problems.push_back({shard.path, "empty_shard", "it holds no records; copy it again if it should"});
  }
  DataSplit split = {.source = std::make_shared<ShardSource>(std::move(index.shards)),
                     .labels = std::move(index.labels),
                     .remote_bytes = remote_bytes};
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

}  // namespace

Contents read_shards(const DataRequest& request, const std::string& folder,
                     const std::function<std::vector<Shard>()>& train_shards,
                     std::vector<Shard> validation_shards) {
  ShardIndex validation = index_shards(std::move(validation_shards), request.options);
  ShardIndex train = request.for_evaluation() ? ShardIndex{} : index_shards(train_shards(), request.options);
  require_usable_record(train);
  require_usable_record(validation);
  RecordSummary summary = validation.summary;
  summary.add(train.summary);
  LabelReading reading(request, find_labels_file(request.options, folder));
  if (!reading.settle(summary)) {
    if (request.for_evaluation()) summary.add(index_shards(train_shards(), request.options).summary);
    if (!reading.settle(summary)) fail_ambiguous_offset(folder, labels_used(summary));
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

}  // namespace resnet
