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
  if (!options.config.use_cache.value_or(true)) return nullptr;
  constexpr int64_t kMaxCacheBytes = int64_t{4} << 30;
  return std::make_shared<PixelCache>(std::min(available_memory() / 4, kMaxCacheBytes));
}

/// What the weights had seen before this run began.
std::vector<TrainedImages> pretraining_stages(const Provenance& start, bool is_resumed) {
  std::vector<TrainedImages> stages = start.earlier;
  if (!is_resumed) std::ranges::copy(start.own_stages(), std::back_inserter(stages));
  return stages;
}

/// A resumed run must not forget the images that have left its training split.
std::vector<TrainedImages> replaced_stages(const Provenance& before, const TrainedImages& now,
                                           bool has_new_fingerprint) {
  const bool lost_listed_images = !std::ranges::includes(now.keys, before.trained.keys);
  const bool may_have_lost_others = !before.trained.complete && has_new_fingerprint;
  return lost_listed_images || may_have_lost_others ? before.own_stages() : before.replaced;
}

/// What the model's run would find in the data today. Nothing if it could not train on it.
std::optional<Dataset> reopen_quietly(DataOptions options, const ScoredModel& model,
                                      const Provenance& record) {
  options.config.validation_fraction = record.validation_fraction;
  options.config.label_offset = record.label_offset;
  const ContextScope quiet({.cache_dir = current_context().cache_dir});
  try {
    return open_training_data(options, {model.record, /*is_resumed=*/true});
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// Where a record lists only a sample of the training images, the run's fingerprint can still show that they
/// are those in the data. `record` then gets them all.
void complete_from_data(Provenance& record, const DataOptions& options, const ScoredModel& model) {
  const bool lists_only_sample =
      !record.trained.keys.empty() && record.trained.keys.size() == record.trained.sample().size();
  if (!lists_only_sample || model.training_fingerprint.empty() || options.is_remote()) return;
  const std::optional<Dataset> data = reopen_quietly(options, model, record);
  if (!data) return;
  const auto is_listed = [&](uint64_t key) { return record.trained.has(key); };
  if (data->fingerprint == model.training_fingerprint) {
    record.trained = TrainedImages::of(data->train.keys, record.validation_fraction);
  } else if (model.is_on_own_data || std::ranges::any_of(data->train.keys, is_listed)) {
    notice("The training data has changed since the run: it has other images, labels or splits.");
  }
}

void report_changed_validation(const DataSplit& validation, const ScoredModel& model) {
  if (!model.is_on_own_data || model.validation_fingerprint.empty()) return;
  if (unordered_fingerprint(validation) != model.validation_fingerprint)
    notice("The validation data has changed since the run, so this score cannot be compared with the run's.");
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
  Provenance record = parse_provenance(model.record);
  complete_from_data(record, options, model);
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
  scored = relabel(std::move(scored), found, spelled_as_in(found, model.class_names));
  if (split == Split::Validation) report_changed_validation(scored, model);
  return scored;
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
  return !bigtable.instance.empty() || resnet::is_remote(data_dir) ||
         resnet::is_remote(config.train_data_path.value_or("")) ||
         resnet::is_remote(config.eval_data_path.value_or(""));
}

Dataset open_training_data(const DataOptions& options, const StartingRecord& start) {
  const Provenance before = parse_provenance(start.text);
  const DataRequest request = {.options = options, .earlier = pretraining_stages(before, start.is_resumed)};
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
  if (start.is_resumed) {
    const bool has_new_fingerprint = !start.fingerprint.empty() && start.fingerprint != dataset.fingerprint;
    record.replaced = replaced_stages(before, record.trained, has_new_fingerprint);
    report_trained(dataset.validation, {.replaced = record.replaced});
  }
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
