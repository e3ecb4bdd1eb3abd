#include "data/dataset.h"

#include <algorithm>

#include "core/error.h"
#include "core/machine.h"
#include "core/notice.h"
#include "data/cache/pixel_cache.h"
#include "data/classes.h"
#include "data/leaks.h"
#include "data/sources/contents.h"
#include "data/sources/hold_out.h"
#include "io/file.h"
#include "io/sha256.h"

namespace resnet {
namespace {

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

/// The share of the training split that may stand in for the data's validation split. A resumed run goes on
/// as it began.
double stand_in_fraction(const DataOptions& options, const Contents& contents, const Provenance& before,
                         bool is_resumed, HoldOut hold_out) {
  const std::optional<double> asked = options.config.validation_fraction;
  if (is_resumed) return before.validation_fraction > 0 ? asked.value_or(before.validation_fraction) : 0;
  const bool by_default =
      hold_out == HoldOut::Always || (hold_out == HoldOut::UnlessBenchmark && !contents.dataset.is_benchmark);
  return asked.value_or(by_default ? kDefaultHoldOut : 0);
}

/// A test split can give an unbiased result only if no choice is made by it.
void spare_test_split(const DataRequest& request, double fraction, Contents& contents) {
  Dataset& dataset = contents.dataset;
  const DataSplit test = dataset.validation;
  if (!contents.validates_on_test || !hold_out_instead(request, fraction, contents)) return;
  dataset.test = test;
  dataset.result_split = Split::Test;
}

void replace_leaked_split(const DataRequest& request, double fraction, Contents& contents) {
  Dataset& dataset = contents.dataset;
  const DataSplit& scored = dataset[dataset.result_split];
  if (!scored.empty() || scored.leaked == 0) return;
  const int64_t leaked = scored.leaked;
  const bool has_hold_out = dataset.result_split == Split::Test;
  dataset.result_split = Split::Validation;
  contents.provenance.replaces_copies = has_hold_out || hold_out_instead(request, fraction, contents);
  dataset.validation.leaked = leaked;
}

std::string fingerprint_of(const Dataset& dataset) {
  Sha256 hash;
  hash.add(dataset.train.fingerprint);
  for (const std::string& name : dataset.class_names) hash.add(name + '\0');
  return hash.finish().substr(0, 16);
}

}  // namespace

void require_trainable(const Contents& contents) {
  const Dataset& dataset = contents.dataset;
  if (dataset.train.empty())
    fail("{}: has no training split; it needs a train/ folder, a train.csv or train-* shards",
         contents.origin);
  if (dataset.train.targets.kind() == TargetKind::Numbers) return;
  const std::vector<int64_t> counts = class_counts(dataset.train, std::ssize(dataset.class_names));
  if (dataset.train.targets.kind() == TargetKind::Condition) {
    if (counts[0] < dataset.train.size()) return;
    fail("{}: has only defective images to train on; add good ones, or name their class with --good_class",
         contents.origin);
  }
  std::vector<std::string> present, absent;
  for (size_t i = 0; i < counts.size(); ++i)
    (counts[i] > 0 ? present : absent).push_back(dataset.class_names[i]);
  if (present.size() < 2) {
    fail(
        "{}: has only the class {}, and training needs at least two classes; with folders, --data_dir must "
        "hold one for each class. To find what is unlike these images, pass --task anomaly",
        contents.origin, quote_some(present));
  }
  if (!absent.empty() && !dataset.synthetic)
    notice("{}: has no training images of {}", contents.origin, quote_some(absent));
}

std::string BigtableOptions::test_prefix() const {
  constexpr std::string_view kTrain = "train";
  std::string prefix = train_prefix;
  const size_t at = prefix.rfind(kTrain);
  if (at == std::string::npos) return "";
  prefix.replace(at, kTrain.size(), "test");
  return prefix.starts_with(eval_prefix) || eval_prefix.starts_with(prefix) ? "" : prefix;
}

bool DataOptions::is_remote() const {
  return !bigtable.instance.empty() || resnet::is_remote(data_dir) ||
         resnet::is_remote(config.train_data_path.value_or("")) ||
         resnet::is_remote(config.eval_data_path.value_or(""));
}

std::shared_ptr<PixelCache> make_pixel_cache(const DataOptions& options) {
  if (!options.config.use_cache.value_or(true)) return nullptr;
  constexpr int64_t kMaxCacheBytes = int64_t{4} << 30;
  return std::make_shared<PixelCache>(std::min(available_memory() / 4, kMaxCacheBytes));
}

Dataset open_training_data(const DataOptions& options, const StartingRecord& start, HoldOut hold_out) {
  const Provenance before = parse_provenance(start.text);
  const DataRequest request = {
      .options = options,
      .earlier = pretraining_stages(before, start.is_resumed),
      .own_record = start.is_resumed && !start.text.empty() ? std::optional(before) : std::nullopt};
  Contents contents = open_contents(request);
  Dataset& dataset = contents.dataset;
  refuse_fatal_problems(contents);
  require_trainable(contents);

  const double fraction = stand_in_fraction(options, contents, before, start.is_resumed, hold_out);
  spare_test_split(request, fraction, contents);
  std::vector<uint64_t> copied = copied_from_training(dataset);
  leave_out_copies(dataset);
  for (DataSplit* split : {&dataset.validation, &dataset.test})
    leave_out_pretraining(*split, request.earlier);
  replace_leaked_split(request, fraction, contents);
  dataset.fingerprint = fingerprint_of(dataset);

  Provenance& record = contents.provenance;
  record.trained = TrainedImages::of(dataset.train.keys, record.by_groups ? 0 : record.validation_fraction);
  if (!record.trained.complete && !record.replaces_copies)
    record.copied = TrainedImages::of(std::move(copied), 0);
  record.earlier = request.earlier;
  if (start.is_resumed) {
    const bool has_new_fingerprint = !start.fingerprint.empty() && start.fingerprint != dataset.fingerprint;
    record.replaced = replaced_stages(before, record.trained, has_new_fingerprint);
    for (DataSplit* split : {&dataset.validation, &dataset.test})
      leave_out_trained(*split, record.replaced, /*is_own_data=*/true);
  }
  dataset.record = serialize_provenance(record);
  dataset.train.cache = dataset.validation.cache = make_pixel_cache(options);
  return std::move(dataset);
}

ImageShape model_input_shape(const Dataset& dataset, std::optional<int> image_size) {
  constexpr int kUsualSide = 224;
  const ImageShape data = dataset.image_shape.value_or(ImageShape{kUsualSide, kUsualSide});
  if (!image_size && std::max(data.height, data.width) <= kUsualSide) return data;
  return {image_size.value_or(kUsualSide), image_size.value_or(kUsualSide), data.channels};
}

}  // namespace resnet
