#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/error.h"
#include "core/json.h"
#include "core/notice.h"
#include "data/cache/unpacked.h"
#include "data/classes.h"
#include "data/sources/layout.h"
#include "data/sources/other_formats.h"
#include "data/sources/readers.h"
#include "data/sources/scan.h"
#include "data/sources/shards/shard_names.h"
#include "data/sources/shards/splitting.h"
#include "data/sources/shards/webdataset_index.h"
#include "formats/archive.h"
#include "io/text.h"

namespace resnet {
namespace {

/// The shards of one split, and what is in each.
struct Tars {
  std::vector<Shard> shards;
  std::vector<TarIndex> indexes;

  void add_labels_to(std::set<std::string>& labels) const {
    for (const TarIndex& index : indexes) labels.insert(index.labels.begin(), index.labels.end());
  }
};

class TarSource : public Source {
 public:
  explicit TarSource(Tars tars) : tars_(std::move(tars)) {
    for (const TarIndex& index : tars_.indexes) starts_.push_back(starts_.back() + std::ssize(index.samples));
  }

  Example read(int64_t index) const override {
    const auto [shard, file_bytes, sample] = locate(index);
    const std::shared_ptr<const FileReader> file = shard.open();
    if (file->size() != file_bytes)
      throw IoError(fmt::format("{}: changed while in use; start again", shard.path));
    return {.file = file->read(sample.offset, sample.bytes)};
  }

  void prefetch(int64_t index) const override {
    const auto [shard, file_bytes, sample] = locate(index);
    if (!shard.remote) return;
    // Reading a byte fetches the whole piece around it, and an image may straddle two.
    for (const int64_t offset : {sample.offset, sample.offset + sample.bytes - 1})
      shard.open()->read(offset, 1);
  }

  std::string name(int64_t index) const override {
    const SamplePlace place = locate(index);
    return fmt::format("{}, offset {}", place.shard.path, place.sample.offset);
  }

 private:
  struct SamplePlace {
    const Shard& shard;
    int64_t file_bytes;
    const TarSample& sample;
  };

  SamplePlace locate(int64_t index) const {
    const auto start = std::ranges::upper_bound(starts_, index) - 1;
    const auto shard = start - starts_.begin();
    const TarIndex& tar = tars_.indexes.at(shard);
    return {tars_.shards[shard], tar.file_bytes, tar.samples[index - *start]};
  }

  Tars tars_;
  std::vector<int64_t> starts_ = {0};  ///< the index of each shard's first sample
};

/// timm's _info.json lists each split's shards, which shows if a download stopped early.
void require_listed_shards(const std::string& folder, const std::vector<std::string>& split) {
  constexpr int64_t kMaxJsonBytes = 64 << 20;
  const std::string path = join_path(folder, "_info.json");
  if (split.empty() || !is_file(path)) return;
  const Json info = Json::parse(read_file(path, kMaxJsonBytes), nullptr, /*allow_exceptions=*/false);
  if (!info.contains("splits")) return;
  for (const Json& listed : info.at("splits")) {
    if (!listed.contains("filenames")) continue;
    const Json& names = listed.at("filenames");
    if (std::find(names.begin(), names.end(), Json(base_name(split[0]))) == names.end()) continue;
    for (const Json& name : names) {
      if (name.is_string() && !is_file(join_path(folder, base_name(name.get<std::string>()))))
        fail(
            "{}: lists the shard {}, which is missing; copy it, or name the others with --train_data_path "
            "and --eval_data_path",
            path, name.get<std::string>());
    }
  }
}

/// Nearly as many .txt labels as images are descriptions, and would each become a class.
void refuse_captions(const Tars& tars, const std::string& origin) {
  constexpr int64_t kEnoughToTell = 10;
  int64_t texts = 0;
  std::set<std::string_view> distinct;
  for (const TarIndex& index : tars.indexes) {
    for (const TarSample& sample : index.samples) {
      if (sample.label < 0 || sample.label_place != LabelPlace::Text) continue;
      ++texts;
      if (!parse_integer(index.labels[sample.label])) distinct.insert(index.labels[sample.label]);
    }
  }
  if (texts >= kEnoughToTell && 2 * std::ssize(distinct) > texts)
    fail(
        "{}: its {} .txt files hold {} different texts, so they are captions and not classes; give each "
        "sample a .cls file with its class",
        origin, texts, distinct.size());
}

/// "3 7" and "rust;miner" are several labels, and must not become a class.
void refuse_several_labels(const std::set<std::string>& labels, const std::string& origin) {
  for (const std::string& label : labels) {
    const bool lists_numbers =
        label.find_first_not_of("0123456789 ,[]") == std::string::npos && !parse_integer(label);
    if (lists_numbers || label.find_first_of(";|\n") != std::string::npos)
      fail("{}: a sample's label is '{}', which is no one class; give each sample a .cls file with one",
           origin, printable(label.substr(0, 80)));
  }
}

/// Makes `Contents` of the shards of each split.
class TarReading {
 public:
  TarReading(const DataRequest& request, ShardPaths paths, std::string origin)
      : request_(request),
        paths_(std::move(paths)),
        folder_(is_folder(origin) ? origin : parent_path(origin)),
        contents_{.dataset = {.kind = "WebDataset shards"}, .origin = std::move(origin)} {}

  Contents read() {
    Tars validation = open(paths_.validation);
    std::set<std::string> labels;
    validation.add_labels_to(labels);
    const bool validates = !labels.empty();
    Tars train = request_.for_evaluation() && validates ? Tars{} : open(paths_.train);
    train.add_labels_to(labels);
    if (labels.empty())
      fail(
          "{}: no sample has a label; beside each KEY.jpg there must be a KEY.cls, a KEY.txt, or a KEY.json "
          "with one \"label\"",
          contents_.origin);
    refuse_captions(train.shards.empty() ? validation : train, contents_.origin);
    refuse_several_labels(labels, contents_.origin);
    name_classes(labels);
    notice("{}: {}: {}{}{}", contents_.origin, contents_.dataset.kind, paths_.describe(),
           validates || paths_.validation.empty() ? "" : "; the validation shards have no labels",
           label_note_);

    Dataset& dataset = contents_.dataset;
    ShapeTally shapes;
    for (const TarIndex& index : train.indexes) shapes.add(index.shapes);
    for (const TarIndex& index : validation.indexes) shapes.add(index.shapes);
    dataset.image_shape = shapes.uniform();
    dataset.train = known_classes_only(labelled_split(std::move(train)));
    dataset.validation = known_classes_only(labelled_split(std::move(validation)));
    contents_.validates_on_test = paths_.validates_on_test && validates;
    if (!validates) hold_out(request_, contents_);
    add_test_split(request_, contents_, [&] { return test_split(); });
    note_unlabelled(contents_);
    if (passed_over_ > 0)
      notice("{}: passed over {} files that are neither a sample's image nor its label", contents_.origin,
             passed_over_);
    return std::move(contents_);
  }

 private:
  Tars open(const std::vector<std::string>& paths) const {
    require_complete_sets(paths);
    if (!request_.options.data_dir.empty()) require_listed_shards(folder_, paths);
    Tars tars = {.shards = std::vector<Shard>(paths.size())};
    scan_in_parallel("unpacking shards", std::ssize(paths), [&](int64_t i) {
      const bool is_plain = extension_of(paths[i]) == "tar";
      tars.shards[i] = shard_of_file(paths[i], is_plain ? paths[i] : decompressed_file(paths[i]), cache_);
    });
    tars.indexes = index_tars(tars.shards, request_.options);
    return tars;
  }

  void name_classes(const std::set<std::string>& labels) {
    std::optional<LabelsFile> file = find_labels_file(request_.options, folder_);
    const std::string clip_benchmark_names = join_path(folder_, "classnames.txt");
    if (!file && is_file(clip_benchmark_names)) file = read_labels_file(clip_benchmark_names);
    std::vector<std::string>& names = contents_.dataset.class_names;
    names = file ? file->names : ordered_classes(labels);
    classes_ = class_positions(names);
    if (!file && !request_.own_record) refuse_lookalikes(names, contents_.origin);
    if (!file) return;
    labels_path_ = file->path;
    const auto is_number = [](const std::string& text) { return parse_integer(text).has_value(); };
    if (!std::ranges::all_of(labels, is_number) || std::ranges::all_of(names, is_number)) return;

    const int offset = label_offset(labels);
    contents_.provenance.label_offset = offset;
    label_note_ = fmt::format("; labels are lines of {}, counted from {}", file->path, offset);
    classes_.clear();
    for (int32_t i = 0; i < std::ssize(names); ++i) classes_[std::to_string(i + offset)] = i;
  }

  int label_offset(const std::set<std::string>& labels) const {
    std::set<int64_t> used;
    for (const std::string& label : labels) used.insert(parse_integer(label).value_or(0));
    const std::optional<int> offset =
        label_offset_for(request_, used, std::ssize(contents_.dataset.class_names));
    if (!offset) fail_ambiguous_offset(contents_.origin, used);
    return *offset;
  }

  /// Without the samples that have no label.
  DataSplit labelled_split(Tars tars) {
    DataSplit split;
    for (size_t i = 0; i < tars.shards.size(); ++i) {
      TarIndex& index = tars.indexes[i];
      if (index.samples.empty())
        contents_.problems.push_back(
            {tars.shards[i].path, "empty_shard", "it holds no images; copy it again if it should"});
      if (tars.shards[i].remote) split.remote_bytes += index.file_bytes;
      passed_over_ += index.passed_over;
      contents_.dataset.unlabelled += static_cast<int64_t>(
          std::erase_if(index.samples, [](const TarSample& sample) { return sample.label < 0; }));
      for (const TarSample& sample : index.samples) {
        const auto found = classes_.find(index.labels[sample.label]);
        if (found == classes_.end()) {
          split.targets.add_missing(Missing::UnknownClass);
        } else {
          split.targets.add_class(found->second);
        }
        split.keys.push_back(sample.key);
      }
    }
    split.fingerprint = fingerprint_of(split, split.keys);
    split.source = std::make_shared<TarSource>(std::move(tars));
    return split;
  }

  DataSplit known_classes_only(DataSplit split) {
    for (int64_t i = 0; i < split.size(); ++i) {
      if (split.targets.has(i)) continue;
      contents_.problems.push_back(fatal_problem(
          split.name(i), "label_out_of_range",
          fmt::format("its label is none of the classes in {}; add it there, or correct the label",
                      labels_path_)));
    }
    return split;
  }

  DataSplit test_split() {
    Tars test = open(paths_.test);
    if (request_.for_evaluation() && labels_path_.empty()) {
      // The training split has not been read, so it is for the model to say which classes there are.
      std::vector<std::string>& names = contents_.dataset.class_names;
      std::set<std::string> labels;
      test.add_labels_to(labels);
      for (const std::string& label : ordered_classes(labels)) {
        if (classes_.try_emplace(label, names.size()).second) names.push_back(label);
      }
    }
    return labelled_split(std::move(test));
  }

  const DataRequest& request_;
  ShardPaths paths_;
  std::string folder_;
  Contents contents_;
  std::shared_ptr<PieceCache> cache_ = std::make_shared<PieceCache>(request_.options.cache_bytes());
  std::map<std::string, int32_t> classes_;  ///< by the label as stored
  std::string labels_path_;
  std::string label_note_;
  int64_t passed_over_ = 0;
};

std::vector<std::string> tars_matching(const std::string& pattern) {
  if (pattern.empty()) return {};
  std::vector<std::string> paths = expand_shard_pattern(pattern);
  std::erase_if(paths, [](const std::string& path) { return is_clutter(base_name(path)); });
  // A pattern for TFRecords may also match the archive that they came in.
  const bool is_wanted = has_tar_extension(pattern);
  std::erase_if(paths, [](const std::string& path) { return !has_tar_extension(path); });
  if (!is_wanted && !paths.empty() && !is_webdataset_shard(paths[0])) return {};
  return paths;
}

ShardPaths tars_in(const Folder& folder) {
  const std::string& path = folder.path;
  if (is_file(path))
    return has_tar_extension(path) && is_webdataset_shard(path) ? ShardPaths{.train = {path}} : ShardPaths{};
  const std::vector<std::string> tars =
      list_shards(folder, [](const std::string& file) { return has_tar_extension(file); });
  // From the last, since a test split sorts first and may be damaged or have no labels to know it by.
  if (tars.empty() || holds_image_files(folder) ||
      std::ranges::none_of(tars.rbegin(), tars.rend(), is_webdataset_shard))
    return {};
  return sort_into_splits(path, tars);
}

}  // namespace

std::optional<Contents> open_webdataset(const DataRequest& request) {
  const DataOptions& options = request.options;
  const std::string train_pattern = options.config.train_data_path.value_or("");
  const std::string eval_pattern = options.config.eval_data_path.value_or("");
  const std::vector<std::string> train = tars_matching(train_pattern);
  const std::vector<std::string> validation = tars_matching(eval_pattern);
  const bool has_patterns = !train_pattern.empty() || !eval_pattern.empty();
  if (has_patterns && train.empty() && validation.empty()) return std::nullopt;
  if (train.empty() && !train_pattern.empty())
    fail("{}: matches no tar file; check --train_data_path", train_pattern);
  if (validation.empty() && !eval_pattern.empty())
    fail("{}: matches no tar file; check --eval_data_path", eval_pattern);

  ShardPaths paths = train.empty() || validation.empty() ? tars_in(request.folder()) : ShardPaths{};
  if (!train.empty()) paths.train = train;
  if (!validation.empty()) paths.validation = validation;
  if (paths.empty()) return std::nullopt;
  paths.forget_those_in_use();
  paths.validate_on_test_if_need_be();
  const std::string origin =
      has_patterns ? parent_path(train.empty() ? validation[0] : train[0]) : options.data_dir;
  paths.note_unused(origin);
  return TarReading(request, std::move(paths), origin).read();
}

}  // namespace resnet
