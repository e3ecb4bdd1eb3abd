#include "label/feature_feed.h"

#include <algorithm>
#include <numeric>

#include "core/error.h"
#include "graph/mixed_precision.h"
#include "inspect/audit/findings.h"
#include "runtime/open_model.h"
#include "runtime/passes/batch_size.h"
#include "runtime/precision.h"
#include "settings/options.h"
#include "tasks/task.h"

namespace resnet::label {

FeatureFeed::FeatureFeed(const Collection& collection, const Config& config, const Host& host,
                         const Monitor& monitor)
    : collection_(collection),
      files_(collection.as_split()),
      backend_(open_device(device_options(config, host))),
      is_ready_(collection.images.size()) {
  Checkpoint model = open_model({.pretrained = config.pretrained}, monitor);
  require_features(model, "`resnet label`");
  const Preprocessing preprocessing = as_for_fine_tuning(model, config, {.train = files_});
  pixel_rules_ = preprocessing.pixel_rules;
  for (const Variable& variable : model.inference.variables())
    backend_->set_variable(variable.name, std::exchange(model.tensors.at(variable.name), {}));
  const Graph network = with_mixed_precision(model.inference, choose_dtype(config.dtype, *backend_));
  extractor_.emplace(*backend_, network,
                     ExtractorOptions{.preprocessing = preprocessing,
                                      .batch_size = feature_batch_size(network, facts_of(*backend_)),
                                      .threads = config.loader_threads.value_or(0)});
  rows_ = Matrix(files_.size(), extractor_->width(), fmt::format("the features of {} images", files_.size()));
}

void FeatureFeed::keep(int64_t image, const ImageFeatures& features) {
  if (features.values.empty()) {
    const std::scoped_lock lock(mutex_);
    unreadable_[image] = features.error;
  } else {
    if (!all_finite(features.values))
      fail("{}: its features are not finite; check the weights, or use --dtype fp32", files_.name(image));
    std::ranges::copy(features.values, rows_[image].begin());
    scale_to_unit_length(rows_[image]);
    is_ready_[image] = true;
  }
  ++done_;
}

void FeatureFeed::compute(const Monitor& monitor) {
  std::vector<int64_t> order(files_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_partition(
      order, [&](int64_t image) { return collection_.images[image].status == LabelStatus::Confirmed; });
  const auto read = [&](int64_t place) {
    try {
      return files_.source->read(order[place]);
    } catch (const IoError& error) {
      throw BadImage(error.what());  // one file that has gone must not end the work
    }
  };
  const auto keep_all = [&](std::span<const ImageFeatures> images) {
    for (const ImageFeatures& image : images) keep(order[image.index], image);
  };
  extractor_.value().run(files_.size(), read, keep_all, monitor);
  extractor_.reset();
  backend_.reset();
}

std::map<int64_t, std::string> FeatureFeed::unreadable() const {
  const std::scoped_lock lock(mutex_);
  return unreadable_;
}

std::string FeatureFeed::picture(int64_t image, int max_side) const {
  return thumbnail(files_, image, max_side, pixel_rules_);
}

}  // namespace resnet::label
