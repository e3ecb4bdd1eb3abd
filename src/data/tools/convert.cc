#include "data/tools/convert.h"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "core/error.h"
#include "core/notice.h"
#include "core/shape.h"
#include "core/thread_pool.h"
#include "data/loader/sampler.h"
#include "data/sources/bigtable/example_table.h"
#include "data/sources/contents.h"
#include "data/sources/layout.h"
#include "data/tools/bands.h"
#include "data/tools/pixel_range.h"
#include "data/tools/pixel_survey.h"
#include "formats/image_record.h"
#include "formats/tfrecord.h"
#include "image/codecs/jpeg_metadata.h"
#include "image/transforms/view.h"
#include "io/file.h"
#include "io/sha256.h"
#include "io/text.h"
#include "io/writer_lock.h"

namespace resnet {
namespace {

constexpr int kFullSizeQuality = 100;
constexpr int kShrunkQuality = 95;
constexpr int64_t kDefaultShardRecords = 1024;
constexpr int64_t kExamplesPerThread = 16;  // held in memory between writes
constexpr int kFirstLabel = 1;              // as in ImageNet's shards
/// Changes with the way that images become records, so that one set of shards never mixes two ways.
constexpr std::string_view kRulesLine = "rules 3\n";
constexpr std::string_view kRangeKey = "pixel_range", kBandsKey = "bands";

/// A JPEG file that TensorFlow reads as we read the example. It has no metadata, such as where it was taken.
std::string portable_jpeg(const Example& example, int max_side, const PixelRules& rules) {
  ImageShape shape = example.pixels ? example.pixels->shape() : ImageShape{};
  bool plain = false;
  if (!example.pixels) {
    const ImageHeader header = read_header(example.file);
    shape = header.shape;
    plain = header.plain_jpeg;
  }
  const int long_side = std::max(shape.height, shape.width);
  const bool fits = long_side <= max_side;
  if (std::optional<std::string> bare = plain && fits ? without_metadata(example.file) : std::nullopt) {
    // Decoding at JPEG's smallest scale, an eighth, is the cheapest way to meet any damage.
    decode_shrunk(*bare, long_side / 8 + 1, rules);
    return std::move(*bare);
  }
  const Image image =
      example.pixels ? shrunk(*example.pixels, max_side) : decode_shrunk(example.file, max_side, rules);
  return encode_jpeg(image, fits ? kFullSizeQuality : kShrunkQuality);
}

int64_t count_records(const std::string& path) {
  const FileReader file(path);
  int64_t count = 0;
  for (int64_t at = 0; at != file.size(); ++count) {
    const std::optional<uint64_t> length = record_length(file.read(at, kRecordHeaderBytes));
    if (!length || *length > kMaxRecordBytes)
      fail("{}: was damaged after it was written; remove it and convert again", path);
    at += static_cast<int64_t>(*length) + kRecordFrameBytes;
  }
  return count;
}

class Converter {
 public:
  Converter(const Dataset& data, const ConvertOptions& options, const Progress& progress, Group& group)
      : data_(data), options_(options), progress_(progress), group_(group) {}

  /// Both return how many records the split has in the output.
  int64_t write_shards(const DataSplit& split, std::string_view prefix, std::optional<int> wanted_shards) {
    const int64_t shards =
        split.empty() ? 0 : wanted_shards.value_or(ceil_div(split.size(), kDefaultShardRecords));
    int64_t records = 0;
    for (int64_t shard = group_.rank(); shard < shards; shard += group_.size()) {
      const std::string path =
          join_path(options_.output_dir, fmt::format("{}-{:05}-of-{:05}", prefix, shard, shards));
      const int64_t begin = split.size() * shard / shards;
      const int64_t end = split.size() * (shard + 1) / shards;
      records += is_file(path) ? count_records(path) : write_shard(split, begin, end, path);
      advance(end - begin);
    }
    return total_of(records);
  }

  int64_t write_rows(const DataSplit& split, const bigtable::ExampleTable& table, const std::string& prefix) {
    constexpr int64_t kRowsAtOnce = 64;
    std::set<std::string> written;
    for (const bigtable::Row& row : table.list(prefix)) written.insert(row.key);
    int64_t count = 0;
    for (int64_t first = group_.rank() * kRowsAtOnce; first < split.size();
         first += group_.size() * kRowsAtOnce) {
      std::vector<bigtable::Row> rows(std::min(kRowsAtOnce, split.size() - first));
      pool_.for_each(std::ssize(rows), [&](int64_t i, int) {
        rows[i].key = fmt::format("{}{:010}", prefix, first + i);
        if (!written.contains(rows[i].key)) rows[i].value = make_example(split, first + i);
      });
      advance(std::ssize(rows));
      count += std::ranges::count_if(
          rows, [&](const bigtable::Row& row) { return written.contains(row.key) || !row.value.empty(); });
      std::erase_if(rows, [](const bigtable::Row& row) { return row.value.empty(); });
      table.write(std::move(rows));
    }
    return total_of(count);
  }

 private:
  int64_t total_of(int64_t mine) const {
    int64_t total = 0;
    for (const std::string& count : group_.gather(std::to_string(mine), Patience::Unlimited))
      total += std::stoll(count);
    return total;
  }

  int64_t write_shard(const DataSplit& split, int64_t begin, int64_t end, const std::string& path) {
    const int64_t at_once = kExamplesPerThread * pool_.size();
    AtomicWriter writer(path);
    int64_t count = 0;
    for (int64_t first = begin; first < end; first += at_once) {
      std::vector<std::string> examples(std::min(at_once, end - first));
      pool_.for_each(std::ssize(examples),
                     [&](int64_t i, int) { examples[i] = make_example(split, first + i); });
      std::erase(examples, "");
      for (const std::string& example : examples) writer.write(frame_record(example));
      count += std::ssize(examples);
    }
    writer.commit();
    return count;
  }

  /// The tf.Example for a place in the output. Empty if its image is unusable.
  std::string make_example(const DataSplit& split, int64_t place) const {
    const int64_t index = shuffled_index(split.size(), 0, place);
    if (!split.targets.has(index)) return "";
    try {
      ImageRecord record = {.encoded =
                                portable_jpeg(split.source->read_patiently(index),
                                              options_.max_side.value_or(INT32_MAX), options_.pixel_rules)};
      add_labels(record, split, index);
      record.filename = base_name(split.name(index));
      const ImageShape shape = read_header(record.encoded).shape;
      return serialize_image_record(record, shape.height, shape.width);
    } catch (const BadImage& error) {
      split.source->report_unusable(index, error.what());
      return "";
    }
  }

  void add_labels(ImageRecord& record, const DataSplit& split, int64_t index) const {
    if (split.targets.kind() == TargetKind::Class) {
      const int32_t label = split.classes_of(index)[0];
      record.label = label + kFirstLabel;
      record.synset = record.text = data_.class_names.at(label);
      return;
    }
    std::vector<int64_t>& labels = record.labels.emplace();
    for (const int32_t label : split.classes_of(index)) {
      labels.push_back(label + kFirstLabel);
      record.texts.push_back(data_.class_names.at(label));
    }
  }

  void advance(int64_t images) {
    done_ += images;
    if (progress_)
      progress_(done_,
                ceil_div(data_.train.size() + data_.validation.size() + data_.test.size(), group_.size()));
  }

  const Dataset& data_;
  const ConvertOptions& options_;
  const Progress& progress_;
  Group& group_;
  ThreadPool pool_{options_.threads};
  int64_t done_ = 0;
};

std::string labels_text(const std::vector<std::string>& names) {
  std::string text;
  for (const std::string& name : names) {
    if (split_lines(name).size() != 1)
      fail("the class '{}' cannot be one line of a labels file; rename it", name);
    text += name + "\n";
  }
  return text;
}

/// What the shards will hold: a conversion goes on only if this is unchanged.
std::string describe_plan(const Dataset& data, const ConvertOptions& options, const std::string& labels) {
  const std::optional<PixelRange>& range = options.pixel_rules.range;
  std::string rule_lines = range ? fmt::format("{} {} {}\n", kRangeKey, range->low, range->high) : "";
  if (!options.pixel_rules.bands.empty())
    rule_lines += fmt::format("{} {}\n", kBandsKey, fmt::join(options.pixel_rules.bands, " "));
  return fmt::format("{}data {} {} {}\nmax_side {}\n{}shards {} {}\n", kConversionHeading,
                     data.train.fingerprint, data.validation.fingerprint, sha256(labels).substr(0, 16),
                     options.max_side.value_or(0), rule_lines, options.train_shards.value_or(0),
                     options.validation_shards.value_or(0)) +
         (data.test.empty() ? "" : fmt::format("test {}\n", data.test.fingerprint));
}

void refuse_foreign_output(const std::string& folder, const std::string& plan, const std::string& labels) {
  const std::string state = conversion_state(folder);
  if (state.starts_with(plan)) return;
  if (!state.empty())
    fail(
        "{}: holds a conversion of other data, or with other flags or rules; remove it, or use another "
        "--output_dir",
        folder);
  for (const std::string& name : list_folder(folder)) {
    const std::string path = join_path(folder, name);
    const bool in_the_way = name.starts_with("train-") || name.starts_with("validation-") ||
                            name.starts_with("test-") || name == kConversionFile ||
                            (name == "labels.txt" && read_file(path) != labels);
    if (in_the_way)
      fail("{}: is in the way of the conversion, which overwrites nothing; use another --output_dir", path);
  }
}

std::optional<WriterLock> lock_output(const std::string& folder) {
  make_folders(folder);
  const std::string path = join_path(folder, kLockFile);
  std::optional<WriterLock> lock = WriterLock::try_acquire(path);
  if (!lock)
    fail("{}: is being written by {}; wait for it, or use another --output_dir", folder,
         WriterLock::holder(path));
  return lock;
}

ConvertCounts convert_to_shards(Converter& converter, const Dataset& data, const ConvertOptions& options,
                                const std::string& plan, Group& group) {
  const std::string& folder = options.output_dir;
  if (group.leads()) {
    const std::string labels = labels_text(data.class_names);
    refuse_foreign_output(folder, plan, labels);
    remove_unfinished_writes(folder);
    write_file(join_path(folder, kConversionFile), plan);
    write_file(join_path(folder, "labels.txt"), labels);
  }
  group.meet();
  if (conversion_state(folder) != plan)
    fail("{}: is not the folder that rank 0 sees; use one that all hosts share", folder);
  const ConvertCounts counts = {
      converter.write_shards(data.train, "train", options.train_shards),
      converter.write_shards(data.validation, "validation", options.validation_shards),
      converter.write_shards(data.test, "test", std::nullopt)};
  if (group.leads()) write_file(join_path(folder, kConversionFile), plan + std::string(kConversionFinished));
  return counts;
}

ConvertCounts convert_to_table(Converter& converter, const Dataset& data, const BigtableOptions& options,
                               const std::string& plan, Group& group) {
  const bigtable::ExampleTable table(options);
  const std::string test_prefix = options.test_prefix();
  const auto has_rows = [&](const std::string& prefix) {
    return !prefix.empty() && !table.list(prefix).empty();
  };
  if (group.leads()) {
    const std::string state = table.conversion_state();
    if (!state.starts_with(plan) &&
        (has_rows(options.train_prefix) || has_rows(options.eval_prefix) || has_rows(test_prefix)))
      fail(
          "{}: has other rows under these prefixes, and nothing is overwritten; use another table or other "
          "prefixes",
          table.name());
    table.set_conversion_state(plan);
  }
  group.meet();
  const ConvertCounts counts = {converter.write_rows(data.train, table, options.train_prefix),
                                converter.write_rows(data.validation, table, options.eval_prefix),
                                data.test.empty() ? 0 : converter.write_rows(data.test, table, test_prefix)};
  if (group.leads()) table.set_conversion_state(plan + std::string(kConversionFinished));
  return counts;
}

}  // namespace

PixelRules pixel_rules_of_conversion(const DataOptions& options, const Dataset& data) {
  if (options.input || data.synthetic || data.train.empty()) return {};
  // A record's name begins with the path of its shard.
  const std::string state = options.bigtable.instance.empty()
                                ? conversion_state(parent_path(data.train.name(0)))
                                : bigtable::ExampleTable(options.bigtable).conversion_state();
  const auto numbers_after = [&](std::string_view key) {
    const size_t at = state.find(key);
    return std::istringstream(at == std::string::npos ? "" : state.substr(at + key.size()));
  };
  PixelRules rules;
  if (PixelRange range; numbers_after(kRangeKey) >> range.low >> range.high) rules.range = range;
  std::istringstream bands = numbers_after(kBandsKey);
  for (int band = 0; bands >> band;) rules.bands.push_back(band);
  return rules;
}

ConvertCounts convert_data(const DataOptions& data_options, ConvertOptions options, const Progress& progress,
                           Group& group) {
  const std::string& folder = options.output_dir;
  const bool to_table = !options.bigtable.instance.empty();
  if (!to_table && !data_options.data_dir.empty() &&
      canonical_path(folder) == canonical_path(data_options.data_dir))
    fail_usage("{}: is the data's own folder, where the shards would hide the data; use another --output_dir",
               folder);
  const std::optional<WriterLock> lock = group.leads() && !to_table ? lock_output(folder) : std::nullopt;
  Contents contents = open_contents({data_options});
  refuse_fatal_problems(contents);
  Dataset& data = contents.dataset;
  restore_test_split(contents);
  if (to_table && !data.test.empty() && options.bigtable.test_prefix().empty())
    fail_usage(
        "the test split would have no place in the table; give a --bigtable_train_prefix with the word "
        "'train'");
  PixelRules& rules = options.pixel_rules;
  const PixelRules earlier = pixel_rules_of_conversion(data_options, data);
  require_fitting_bands(data, rules.bands, /*asked=*/!rules.bands.empty());
  if (rules.bands.empty()) rules.bands = earlier.bands;
  if (!rules.range) rules.range = earlier.range ? earlier.range : adopt_pixel_range(data, rules.bands);
  const std::string plan =
      describe_plan(data, options, labels_text(data.class_names)) + std::string(kRulesLine);
  group.require_agreement({{"the digest of the data and the flags", sha256(plan).substr(0, 12)}});
  const SurveyOptions survey = {.rules = options.pixel_rules,
                                .range_was_asked = data_options.pixel_range.has_value()};
  if (const auto warning = survey_pixels(data.train, survey)) notice("Warning: {}.", warning->message);
  Converter converter(data, options, progress, group);
  ConvertCounts counts = to_table ? convert_to_table(converter, data, options.bigtable, plan, group)
                                  : convert_to_shards(converter, data, options, plan, group);
  counts.skipped = data.train.size() + data.validation.size() + data.test.size() - counts.train -
                   counts.validation - counts.test;
  return counts;
}

}  // namespace resnet
