#include "data/dataset.h"

#include <algorithm>

#include "core/error.h"
#include "core/machine.h"
#include "core/notice.h"
#include "data/cache/pixel_cache.h"
#include "data/classes.h"
#include "data/sources/contents.h"
#include "io/file.h"
#include "io/sha256.h"

namespace resnet {
namespace {

void add_cache(const DataOptions& options, Dataset& dataset) {
  if (!options.use_cache) return;
  constexpr int64_t kMaxCacheBytes = int64_t{4} << 30;
  const int64_t capacity = std::min(available_memory() / 4, kMaxCacheBytes);
  dataset.train.cache = dataset.validation.cache = std::make_shared<PixelCache>(capacity);
}

}  // namespace

bool DataOptions::is_remote() const {
  return !bigtable.instance.empty() || resnet::is_remote(data_dir) || resnet::is_remote(train_data_path) ||
         resnet::is_remote(eval_data_path);
}

Dataset open_training_data(const DataOptions& options) {
  Contents contents = open_contents({options});
  Dataset& dataset = contents.dataset;
  refuse_fatal_problems(contents);
  if (dataset.train.empty())
    fail("{}: has no training split; it needs a train/ folder, a train.csv or train-* shards",
         contents.origin);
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
  Sha256 hash;
  hash.add(dataset.train.fingerprint);
  for (const std::string& name : dataset.class_names) hash.add(name + '\0');
  dataset.fingerprint = hash.finish().substr(0, 16);
  dataset.record = serialize_provenance(contents.provenance);
  add_cache(options, dataset);
  return std::move(dataset);
}

DataSplit open_evaluation_data(const DataOptions& options, const std::vector<std::string>& class_names,
                               const std::string& record) {
  Contents contents = open_contents(
      {options, &class_names, record.empty() ? std::nullopt : std::optional(parse_provenance(record))});
  Dataset& dataset = contents.dataset;
  refuse_fatal_problems(contents);
  add_cache(options, dataset);
  return relabel(std::move(dataset.validation), dataset.class_names, class_names);
}

ImageShape model_input_shape(const Dataset& dataset, std::optional<int> image_size) {
  constexpr int kUsualSide = 224;
  const ImageShape data = dataset.image_shape.value_or(ImageShape{kUsualSide, kUsualSide});
  if (!image_size && std::max(data.height, data.width) <= kUsualSide) return data;
  return {image_size.value_or(kUsualSide), image_size.value_or(kUsualSide), data.channels};
}

}  // namespace resnet
