#include "data/dataset.h"

#include <algorithm>

#include "core/error.h"
#include "core/function_ref.h"
#include "core/machine.h"
#include "core/notice.h"
#include "data/cache/pixel_cache.h"
#include "data/class_spelling.h"
#include "data/classes.h"
#include "data/leaks.h"
#include "data/sources/contents.h"
#include "io/file.h"
#include "io/sha256.h"

namespace resnet {
namespace {

std::shared_ptr<PixelCache> make_cache(const DataOptions& options) {
  if (!options.use_cache) return nullptr;
  constexpr int64_t kMaxCacheBytes = int64_t{4} << 30;
  return std::make_shared<PixelCache>(std::min(available_memory() / 4, kMaxCacheBytes));
}

DataRequest training_request(const DataOptions& options, const StartingRecord& start) {
  DataRequest request = {options};
  if (start.text.empty()) return request;
  const Provenance record = parse_provenance(start.text);
  request.earlier = record.earlier;
  if (!start.is_resumed && !record.trained.keys.empty()) request.earlier.push_back(record.trained);
  return request;
}

std::optional<DataSplit> take_scored_split(Contents& contents, Split split) {
  Dataset& dataset = contents.dataset;
  if (split == Split::Validation) return std::move(dataset.validation);
  if (!dataset.test.empty()) return std::move(dataset.test);
  if (!contents.validates_on_test)
    fail("{}: has no test split with labels; name a list with --test_csv, or leave --split out",
         contents.origin);
  notice(
      "The data has no other validation split than its test split, so a run on it chose its checkpoint by "
      "these "
      "images.");
  return std::move(dataset.validation);
}

/// `take` chooses the examples among the contents, or none.
DataSplit open_held_out(const DataOptions& options, const ScoredModel& model, Split split,
                        FunctionRef<std::optional<DataSplit>(Contents&)> take) {
  // Names that we gave to imported weights must not change how the data is read.
  const std::vector<std::string> classes =
      model.record.empty() ? spelled_as_in({}, model.class_names) : model.class_names;
  DataRequest request = {.options = options, .model_classes = &classes, .scored = split};
  const Provenance record = model.record.empty() ? Provenance() : parse_provenance(model.record);
  if (!model.record.empty()) request.trained_on = record;
  request.earlier = record.earlier;

  Contents contents = open_contents(request);
  refuse_fatal_problems(contents);
  std::optional<DataSplit> taken = take(contents);
  if (!taken) return {};
  DataSplit scored = std::move(*taken);
  if (model.is_on_own_data) scored = without_trained(scored, split, record.earlier);
  if (scored.empty())
    fail("{}: has no {} image that it is fair to score; score other images", contents.origin, name_of(split));
  report_trained(scored, record);
  scored.cache = make_cache(options);
  const std::vector<std::string>& found = contents.dataset.class_names;
  return relabel(std::move(scored), found, spelled_as_in(found, model.class_names));
}

void require_two_classes(const Contents& contents) {
  const Dataset& dataset = contents.dataset;
  const std::vector<int64_t> counts = class_counts(dataset.train, std::ssize(dataset.class_names));
  std::vector<std::string> present, absent;
  for (size_t i = 0; i < counts.size(); ++i)
    (counts[i] > 0 ? present : absent).push_back(dataset.class_names[i]);
  if (present.size() < 2) {
    fail(
        "{}: has only the class {}, and training needs at least two classes; with folders, --data_dir must "
        "hold one for each class",
        contents.origin, quote_some(present));
  }
  if (!absent.empty() && !dataset.synthetic)
    notice("{}: has no training images of {}", contents.origin, quote_some(absent));
}

}  // namespace

bool DataOptions::is_remote() const {
  return !bigtable.instance.empty() || resnet::is_remote(data_dir) || resnet::is_remote(train_data_path) ||
         resnet::is_remote(eval_data_path);
}

Dataset open_training_data(const DataOptions& options, const StartingRecord& start) {
  const DataRequest request = training_request(options, start);
  Contents contents = open_contents(request);
  Dataset& dataset = contents.dataset;
  refuse_fatal_problems(contents);
  if (dataset.train.empty())
    fail("{}: has no training split; it needs a train/ folder, a train.csv or train-* shards",
         contents.origin);
  if (dataset.train.targets.kind() != TargetKind::Numbers) require_two_classes(contents);
  Sha256 hash;
  hash.add(dataset.train.fingerprint);
  for (const std::string& name : dataset.class_names) hash.add(name + '\0');
  dataset.fingerprint = hash.finish().substr(0, 16);
  report_shared_files(dataset);
  dataset.validation = without_trained(dataset.validation, Split::Validation, request.earlier);
  Provenance& record = contents.provenance;
  record.trained = TrainedImages::of(dataset.train.keys, record.validation_fraction);
  record.earlier = request.earlier;
  dataset.record = serialize_provenance(record);
  dataset.train.cache = dataset.validation.cache = make_cache(options);
  return std::move(dataset);
}

DataSplit open_evaluation_data(const DataOptions& options, const ScoredModel& model, Split split) {
  if (split == Split::Train) {
    Dataset dataset =
        open_training_data(options, {model.is_on_own_data ? model.record : "", /*is_resumed=*/true});
    return relabel(std::move(dataset.train), dataset.class_names,
                   spelled_as_in(dataset.class_names, model.class_names));
  }
  return open_held_out(options, model, split,
                       [&](Contents& contents) { return take_scored_split(contents, split); });
}

DataSplit open_separate_test_data(const DataOptions& options, const ScoredModel& model) {
  return open_held_out(options, model, Split::Test, [](Contents& contents) {
    DataSplit& test = contents.dataset.test;
    return test.empty() ? std::nullopt : std::optional(std::move(test));
  });
}

ImageShape model_input_shape(const Dataset& dataset, std::optional<int> image_size) {
  constexpr int kUsualSide = 224;
  const ImageShape data = dataset.image_shape.value_or(ImageShape{kUsualSide, kUsualSide});
  if (!image_size && std::max(data.height, data.width) <= kUsualSide) return data;
  return {image_size.value_or(kUsualSide), image_size.value_or(kUsualSide), data.channels};
}

}  // namespace resnet
