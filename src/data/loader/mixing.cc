#include "data/loader/mixing.h"

#include <algorithm>
#include <cmath>

namespace resnet {
namespace {

// Both give the share that each image keeps of itself.
template <class Pixel>
double blend(Pixel* a, Pixel* b, int64_t count, double share) {
  const auto moved = static_cast<float>(std::min(share, 1 - share));
  constexpr float kRounding = std::is_integral_v<Pixel> ? 0.5F : 0;
  for (int64_t i = 0; i < count; ++i) {
    const auto x = static_cast<float>(a[i]), y = static_cast<float>(b[i]);
    a[i] = static_cast<Pixel>(x + moved * (y - x) + kRounding);
    b[i] = static_cast<Pixel>(y + moved * (x - y) + kRounding);
  }
  return 1 - moved;
}

template <class Pixel>
double swap_rectangle(Pixel* a, Pixel* b, const Shape& shape, double share, Random& random) {
  const auto span_of = [&](int64_t side) {
    const auto length = static_cast<int64_t>(static_cast<double>(side) * std::sqrt(1 - share));
    const int64_t centre = random.below(side);
    return std::pair(std::max<int64_t>(centre - length / 2, 0), std::min(centre + length / 2, side));
  };
  const auto [top, bottom] = span_of(shape[1]);
  const auto [left, right] = span_of(shape[2]);
  for (int64_t y = top; y < bottom; ++y) {
    const int64_t first = (y * shape[2] + left) * shape[3];
    std::swap_ranges(a + first, a + first + (right - left) * shape[3], b + first);
  }
  return 1 - static_cast<double>((bottom - top) * (right - left)) / static_cast<double>(shape[1] * shape[2]);
}

template <class Pixel>
double mix_pair(Tensor& images, int64_t row, int64_t other, const Mixing& mixing, Random random) {
  const int64_t count = images.size() / images.shape()[0];
  Pixel* a = images.values<Pixel>().data() + row * count;
  Pixel* b = a + (other - row) * count;
  const bool cuts = mixing.cutmix_alpha > 0 && (mixing.mixup_alpha == 0 || random.below(2) == 1);
  const double share = random.symmetric_beta(cuts ? mixing.cutmix_alpha : mixing.mixup_alpha);
  return cuts ? swap_rectangle(a, b, images.shape(), share, random) : blend(a, b, count, share);
}

}  // namespace

void mix_batch(Batch& batch, const Mixing& mixing, uint64_t seed, int64_t position) {
  batch.mixed_in.resize(batch.indices.size());
  for (int64_t row = 0; row < std::ssize(batch.indices); ++row) {
    const int64_t place = row % mixing.run;
    const int64_t other = row - place + (mixing.run - 1 - place);
    // The middle row of an odd run has no partner.
    if (other == row) batch.mixed_in[row] = {batch.indices[row], 1};
    if (other <= row) continue;
    const Random random({hash_name("mix"), seed, static_cast<uint64_t>(position + row)});
    const auto mix = batch.images.dtype() == DType::U8 ? mix_pair<uint8_t> : mix_pair<float>;
    const double kept = mix(batch.images, row, other, mixing, random);
    batch.mixed_in[row] = {batch.indices[other], kept};
    batch.mixed_in[other] = {batch.indices[row], kept};
  }
}

}  // namespace resnet
