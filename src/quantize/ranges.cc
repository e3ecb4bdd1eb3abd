#include "quantize/ranges.h"

#include <algorithm>
#include <cmath>

#include "graph/quantization.h"

namespace resnet {
namespace {

constexpr float kLeastSpan = 1e-12F;

float quantile(std::vector<float> values, double share) {
  const auto place = values.begin() + static_cast<int64_t>(share * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, place);
  return *place;
}

}  // namespace

ChannelRanges::ChannelRanges(int64_t channels) {
  halves_.fill({std::vector<float>(channels), std::vector<float>(channels)});
}

void ChannelRanges::add(const Tensor& activation) {
  auto& [low, high] = halves_[images_++ % 2];
  const std::span<const float> values = activation.values<float>();
  for (size_t pixel = 0; pixel < values.size(); pixel += low.size()) {
    for (size_t c = 0; c < low.size(); ++c) {
      low[c] = std::min(low[c], values[pixel + c]);
      high[c] = std::max(high[c], values[pixel + c]);
    }
  }
}

// How far one half of the images outreaches the other tells how far new images will outreach both.
float ChannelRanges::headroom() const {
  constexpr double kShareOfChannels = 0.95;
  std::vector<float> ratios;
  for (size_t c = 0; c < halves_[0].low.size(); ++c) {
    const auto [narrower, wider] = std::minmax({halves_[0].span(c), halves_[1].span(c)});
    if (narrower > 0) ratios.push_back(wider / narrower);
  }
  return ratios.empty() ? 1 : quantile(std::move(ratios), kShareOfChannels);
}

// The one range is that of the widest channel, so the others have room to spare.
Levels ChannelRanges::symmetric_levels() const {
  float reach = kLeastSpan;
  for (const auto& [low, high] : halves_)
    reach = std::max({reach, -std::ranges::min(low), std::ranges::max(high)});
  const int64_t channels = std::ssize(halves_[0].low);
  return {
      Tensor(DType::F32, {channels}, std::vector<double>(channels, reach / (kHighestLevel - kMiddleLevel))),
      Tensor(DType::U8, {channels}, std::vector<double>(channels, kMiddleLevel))};
}

Levels ChannelRanges::levels(LevelForm form) const {
  if (form == LevelForm::Symmetric) return symmetric_levels();
  // A channel that stayed nearly silent may yet answer to something that no image showed.
  constexpr float kLeastShareOfMedian = 0.5;
  constexpr float kMostOverWidest = 2;

  Extremes seen = halves_[0];
  std::vector<float> spans(seen.low.size());
  for (size_t c = 0; c < spans.size(); ++c) {
    seen.low[c] = std::min(seen.low[c], halves_[1].low[c]);
    seen.high[c] = std::max(seen.high[c], halves_[1].high[c]);
    spans[c] = seen.span(c);
  }
  const float growth = headroom();
  const float widest = std::max(std::ranges::max(spans) * kMostOverWidest, kLeastSpan);
  const float narrowest = std::max(quantile(spans, 0.5) * growth * kLeastShareOfMedian, kLeastSpan);

  Levels levels = {Tensor(DType::F32, {std::ssize(spans)}), Tensor(DType::U8, {std::ssize(spans)})};
  for (size_t c = 0; c < spans.size(); ++c) {
    const float span = std::min(std::max(spans[c] * growth, narrowest), widest);
    const float share_below_zero = spans[c] > 0 ? -seen.low[c] / spans[c] : 0;
    levels.scale.values<float>()[c] = span / kHighestLevel;
    levels.zero_point.values<uint8_t>()[c] =
        static_cast<uint8_t>(std::lround(share_below_zero * kHighestLevel));
  }
  return levels;
}

}  // namespace resnet
