#include "quantize/moments.h"

#include <algorithm>

#include "core/shape.h"

namespace resnet {
namespace {

constexpr int64_t kBlockInputs = 288;  // larger blocks were no more accurate
constexpr int64_t kPatchesAtOnce = 256;
constexpr const char* kPurpose = "the moments of the layers' inputs";

}  // namespace

PatchMoments::PatchMoments(const QuantizableLayer& layer)
    : layer_(layer), random_({hash_name(layer.name)}), waiting_(layer.depth(), kPatchesAtOnce, kPurpose) {
  const int64_t blocks = std::min(ceil_div(layer.depth(), kBlockInputs), layer.channels);
  for (int64_t block = 0; block < blocks; ++block) {
    std::vector<int64_t> inputs;
    for (int64_t tap = 0; tap < layer.taps(); ++tap) {
      for (int64_t c = layer.channels * block / blocks; c < layer.channels * (block + 1) / blocks; ++c)
        inputs.push_back(tap * layer.channels + c);
    }
    const int64_t size = std::ssize(inputs);
    blocks_.push_back({std::move(inputs), Matrix(size, size, kPurpose)});
  }
}

void PatchMoments::add(const Tensor& activation, int64_t count, ThreadPool& pool) {
  const int64_t width = layer_.window.output_width();
  for (int64_t i = 0; i < count; ++i) {
    const int64_t pixel = random_.below(layer_.pixels());
    take_patch(activation.values<float>(), pixel / width, pixel % width);
    if (waiting_count_ == kPatchesAtOnce) add_waiting(pool);
  }
}

std::vector<MomentBlock> PatchMoments::finish(ThreadPool& pool) && {
  add_waiting(pool);
  return std::move(blocks_);
}

void PatchMoments::take_patch(std::span<const float> image, int64_t y, int64_t x) {
  const WindowAttrs& w = layer_.window;
  for (int64_t tap = 0; tap < layer_.taps(); ++tap) {
    const int64_t row = y * w.stride - w.padding.top + tap / w.width;
    const int64_t column = x * w.stride - w.padding.left + tap % w.width;
    const bool inside = row >= 0 && row < w.image_height && column >= 0 && column < w.image_width;
    const int64_t pixel = (row * w.image_width + column) * layer_.channels;
    for (int64_t c = 0; c < layer_.channels; ++c)
      waiting_[tap * layer_.channels + c][waiting_count_] = inside ? image[pixel + c] : 0;
  }
  ++waiting_count_;
}

void PatchMoments::add_waiting(ThreadPool& pool) {
  for (MomentBlock& block : blocks_) {
    pool.for_each(std::ssize(block.inputs), [&](int64_t i, int /*thread*/) {
      const std::span<const float> samples = waiting_[block.inputs[i]].first(waiting_count_);
      for (int64_t j = 0; j <= i; ++j) block.sums[i][j] += dot(samples, waiting_[block.inputs[j]]);
    });
  }
  waiting_count_ = 0;
}

}  // namespace resnet
