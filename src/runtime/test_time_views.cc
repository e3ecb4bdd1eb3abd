#include "runtime/test_time_views.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "core/notice.h"

namespace resnet {
namespace {

Tensor view_of(const Tensor& images, const Rearrangement& view) {
  const Shape& batch = images.shape();
  const ImageShape shape = {static_cast<int>(batch.at(1)), static_cast<int>(batch.at(2)),
                            static_cast<int>(batch.at(3))};
  Tensor result(images.dtype(), batch);
  const size_t size = images.bytes().size() / batch[0];
  for (size_t offset = 0; offset < images.bytes().size(); offset += size)
    rearrange(images.bytes().subspan(offset, size), shape, view, result.bytes().subspan(offset, size));
  return result;
}

}  // namespace

Views test_time_views(const CheckpointInfo& model) {
  constexpr size_t kMostViewsToShift = 2;
  constexpr int kSidesInShift = 32;
  if (model.readout.alarm)
    fail_usage(
        "the model remembers its good images as they were, so other views would raise alarms; leave --tta "
        "out");
  const Symmetries& symmetries = model.symmetries;
  Views views = combinations(symmetries);
  std::vector<std::string> kinds;
  if (symmetries.horizontal_flip) kinds.emplace_back("horizontal flips");
  if (symmetries.vertical_flip) kinds.emplace_back("vertical flips");
  if (symmetries.quarter_turns) kinds.emplace_back("quarter turns");
  if (views.size() <= kMostViewsToShift) {
    const ImageShape shape = model.preprocessing.shape();
    const int pixels = std::max(1, std::min(shape.height, shape.width) / kSidesInShift);
    for (Rearrangement view : combinations(symmetries)) {
      for (const int shift : {-pixels, pixels}) {
        view.shift = shift;
        views.push_back(view);
      }
    }
    kinds.emplace_back("small shifts");
  }
  notice("Averaging {} views of each image: {}.", views.size(), fmt::join(kinds, ", "));
  if (!model.calibration.is_empty())
    notice(
        "The model was calibrated on single views, so the rates that `calibrate` printed may not hold for "
        "these.");
  return views;
}

TensorMap mean_over_views(const Tensor& images, const Views& views,
                          const std::function<TensorMap(const Tensor& images)>& run) {
  if (views.empty()) return run(images);
  const auto share = 1 / static_cast<float>(views.size());
  TensorMap means;
  for (const Rearrangement& view : views) {
    for (const auto& [name, output] : run(view_of(images, view))) {
      const std::span<float> mean =
          means.try_emplace(name, DType::F32, output.shape()).first->second.values<float>();
      std::ranges::transform(mean, output.values<float>(), mean.begin(),
                             [&](float sum, float value) { return sum + share * value; });
    }
  }
  return means;
}

}  // namespace resnet
