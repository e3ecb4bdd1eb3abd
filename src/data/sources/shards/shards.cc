#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/notice.h"
#include "data/classes.h"
#include "data/sources/contents.h"
#include "data/sources/shards/shard_index.h"
#include "data/sources/shards/splitting.h"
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

/// Gives the class that a stored label of an example means, if any.
using ClassOfLabel = FunctionRef<std::optional<int32_t>(int32_t label, int64_t example)>;

/// With `may_be_unlabelled`, `ShardIndex::kUnlabelled` is no label.
Targets targets_of(const ShardIndex& index, bool may_be_unlabelled, ClassOfLabel class_of) {
  Targets targets(index.label_lists.empty() ? TargetKind::Class : TargetKind::ClassSet);
  const auto add = [&](std::span<const int32_t> labels) {
    std::vector<int32_t> classes;
    for (const int32_t label : labels) {
      const std::optional<int32_t> found = class_of(label, targets.size());
      if (!found) return targets.add_missing(Missing::UnknownClass);
      classes.push_back(*found);
    }
    targets.add_classes(std::move(classes));
  };
  auto next_list = index.label_lists.begin();
  for (const int32_t& label : index.labels) {
    if (label == ShardIndex::kNoLabel) {
      targets.add_missing(Missing::Damaged);
    } else if (label == ShardIndex::kUnlabelled && may_be_unlabelled) {
      targets.add_missing(Missing::Unlabelled);
    } else if (label == ShardIndex::kListed && next_list != index.label_lists.end()) {
      add(*next_list++);
    } else {
      add({&label, 1});
    }
  }
  return targets;
}

class ShardSource : public Source {
 public:
  ShardSource(std::vector<Shard> shards, FeatureNames other_names)
      : shards_(std::move(shards)), other_names_(std::move(other_names)) {
    for (const Shard& shard : shards_) starts_.push_back(starts_.back() + shard.records());
  }

  Example read(int64_t index) const override {
    const auto [shard, begin, end] = locate(index);
    const std::shared_ptr<const FileReader> opened = shard.open();
    const FileReader& file = *opened;
    if (file.size() != shard.offsets.back())
      throw IoError(fmt::format("{}: changed while in use; start again", shard.path));
    ImageRecord record = read_image_record(file, begin, end, other_names_);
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
  FeatureNames other_names_;
  std::vector<int64_t> starts_ = {0};  ///< the index of each shard's first record
};

/// Works out the classes, and which of them each stored label means.
class LabelReading {
 public:
  LabelReading(const DataRequest& request, std::optional<LabelsFile> file, const TfdsMetadata* tfds)
      : request_(request),
        count_(request.options.config.num_label_classes),
        given_offset_(request.options.config.label_offset) {
    if (tfds != nullptr && !count_) count_ = tfds->classes;
    if (tfds != nullptr && !given_offset_) given_offset_ = 0;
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
    offset_ = given_offset_;
    if (named && !offset_ && settle_by_name(summary, used)) return true;
    if (!offset_) offset_ = label_offset_for(request_, used, count_);
    if (!offset_) return false;
    settle_by_offset(summary, *offset_, named);
    return true;
  }

  /// Gives the split its targets. Labels out of range become problems.
  void apply(DataSplit& split, const ShardIndex& index, std::vector<Problem>& problems) const {
    const bool may_be_unlabelled = index.summary.has_other_names;
    split.targets =
        targets_of(index, may_be_unlabelled, [&](int32_t label, int64_t i) -> std::optional<int32_t> {
          if (const auto found = classes_of_.find(label); found != classes_of_.end()) return found->second;
          const int first = offset_.value_or(0);
          problems.push_back(
              fatal_problem(split.name(i), "label_out_of_range",
                            fmt::format("its label {} is outside {} to {}; correct it, or check "
                                        "--label_offset and the list of classes",
                                        label, first, std::ssize(names_) - 1 + first)));
          return std::nullopt;
        });
  }

  /// The classes of labels that had no say in `settle`. Those that mean none are absent.
  std::map<int32_t, int32_t> classes_in(const RecordSummary& summary) const {
    const std::map<std::string, int32_t> positions = class_positions(names_);
    const bool by_name = has_distinct_names(summary) && !are_numbered(names_);
    std::map<int32_t, int32_t> classes;
    for (const auto& [label, name] : summary.names) {
      const auto named = by_name ? positions.find(class_name(name)) : positions.end();
      const int64_t position = offset_ ? int64_t{label} - *offset_ : -1;
      if (named != positions.end()) {
        classes[label] = named->second;
      } else if (position >= 0 && position < std::ssize(names_)) {
        classes[label] = static_cast<int32_t>(position);
      }
    }
    return classes;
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
  std::optional<int> given_offset_;
  std::vector<std::string> known_names_;
  std::optional<int> offset_;
  std::vector<std::string> names_;
  std::map<int32_t, int32_t> classes_of_;
};

/// Makes `Contents` of the shards of each split.
class ShardReading {
 public:
  ShardReading(const DataRequest& request, ShardSplits splits)
      : request_(request),
        splits_(std::move(splits)),
        other_names_(splits_.tfds ? splits_.tfds->features : FeatureNames{}),
        contents_{.dataset = {.kind = splits_.kind}, .origin = splits_.origin} {}

  Contents read() {
    ShardIndex validation = usable_index(std::move(splits_.validation));
    // TFDS's test splits often have no labels.
    const bool validates = !validation.summary.names.empty();
    if (request_.for_evaluation() && !validates && !may_hold_out())
      fail("{}: has no validation-* shards; name the shards to score with --eval_data_path", splits_.origin);
    if (!validates && !validation.shards.empty())
      splits_.description += "; the validation shards have no labels";
    ShardIndex train = request_.for_evaluation() && validates ? ShardIndex{} : usable_index(splits_.train());
    RecordSummary summary = validation.summary;
    summary.add(train.summary);
    const bool holds_out = !validates && summary.has_other_names;

    if (summary.names.empty())
      fail("{}: no record has a label of one integer, other than -1, under {}; give shards that have labels",
           splits_.origin, quote_some(other_names_.labels));

    const LabelReading reading = settle_labels(summary);
    Dataset& dataset = contents_.dataset;
    dataset.class_names = reading.names();
    dataset.image_shape = summary.shapes.uniform();
    contents_.provenance.label_offset = reading.offset();
    contents_.validates_on_test = splits_.validates_on_test && validates;
    notice("{}: {}: {}{}", splits_.origin, dataset.kind, splits_.description,
           reading.offset() ? fmt::format("; the records' labels count from {}", *reading.offset()) : "");

    dataset.train = labelled_split(std::move(train), reading);
    dataset.validation = labelled_split(std::move(validation), reading);
    if (holds_out) hold_out(request_, contents_);
    add_test_split(request_, contents_, [&] { return test_split(reading); });
    note_unlabelled(contents_);
    return std::move(contents_);
  }

 private:
  /// Nothing is held out of shards in ImageNet's schema.
  /// The first shard tells, which saves reading them all.
  bool may_hold_out() const {
    const std::vector<Shard> train = splits_.train();
    return !train.empty() && index_shards({train[0]}, request_.options, other_names_).summary.has_other_names;
  }

  ShardIndex usable_index(std::vector<Shard> shards) const {
    ShardIndex index = index_shards(std::move(shards), request_.options, other_names_);
    if (index.shards.empty() || !index.summary.names.empty() || index.summary.has_other_names) return index;
    // Without one usable record there are no classes, and the first record's fault is the best clue.
    const ShardSource source(index.shards, other_names_);
    try {
      if (!index.labels.empty()) source.read(0);
    } catch (const BadImage& error) {
      fail(
          "{}: {}, and no other record is usable either; the shards must have ImageNet's schema, as `resnet "
          "convert` writes it, or TFDS's 'image' and 'label'",
          source.name(0), error.what());
    }
    fail("{}: is empty, as are any other shards of its split; copy them again", index.shards[0].path);
  }

  LabelReading settle_labels(RecordSummary& summary) {
    const bool is_tfds = summary.has_other_names && splits_.tfds && splits_.tfds->found;
    const TfdsMetadata* tfds = is_tfds ? &*splits_.tfds : nullptr;
    if (tfds != nullptr) contents_.dataset.kind = "TFDS records";
    const bool has_tfds_names =
        tfds != nullptr && !tfds->labels_path.empty() && !is_given(request_.options.config.labels_file);
    LabelReading reading(request_,
                         has_tfds_names ? read_labels_file(tfds->labels_path)
                                        : find_labels_file(request_.options, splits_.origin),
                         tfds);
    if (reading.settle(summary)) return reading;
    if (request_.for_evaluation())
      summary.add(index_shards(splits_.train(), request_.options, other_names_).summary);
    if (!reading.settle(summary)) fail_ambiguous_offset(splits_.origin, labels_used(summary));
    return reading;
  }

  /// Without its targets.
  DataSplit stored_split(ShardIndex& index) {
    int64_t remote_bytes = 0;
    for (const Shard& shard : index.shards) {
      if (shard.remote) remote_bytes += shard.offsets.back();
      if (shard.records() == 0)
        contents_.problems.push_back(
            {shard.path, "empty_shard", "it holds no records; copy it again if it should"});
    }
    return {.source = std::make_shared<ShardSource>(std::move(index.shards), other_names_),
            .remote_bytes = remote_bytes,
            .keys = std::move(index.keys)};
  }

  DataSplit labelled_split(ShardIndex index, const LabelReading& reading) {
    DataSplit split = stored_split(index);
    reading.apply(split, index, contents_.problems);
    contents_.dataset.unlabelled += remove_examples(split, Missing::Unlabelled);
    split.fingerprint = fingerprint_of(split, index.digests);
    return split;
  }

  DataSplit test_split(const LabelReading& reading) {
    ShardIndex index = usable_index(splits_.test());
    if (index.shards.empty()) return {};
    DataSplit split = stored_split(index);
    const std::map<int32_t, int32_t> classes = reading.classes_in(index.summary);
    split.targets = targets_of(index, /*may_be_unlabelled=*/true, [&](int32_t label, int64_t /*example*/) {
      return classes.contains(label) ? std::optional(classes.at(label)) : std::nullopt;
    });
    contents_.dataset.unlabelled += remove_examples(split, Missing::Unlabelled);
    return split;
  }

  const DataRequest& request_;
  ShardSplits splits_;
  FeatureNames other_names_;
  Contents contents_;
};

}  // namespace

Contents read_shards(const DataRequest& request, ShardSplits splits) {
  return ShardReading(request, std::move(splits)).read();
}

}  // namespace resnet
