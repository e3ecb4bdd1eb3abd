// 3x3 convolution on bytes, as one product of words for each point of a tile (see simd/int8/word_winograd.h).
// Pixels outside the image hold the zero points, as in quantized_conv.cc.
//   task: a run of slabs, and a range of filters
//     for each slab of tiles
//       transform inputs[point, slab, channels]
//       for each chunk of filters:  multiply block by block, and pass the pixels through the Sink
#include "backends/cpu/kernels/quantized_winograd.h"

#include <algorithm>
#include <array>

#include "backends/cpu/kernels/quantized_step.h"
#include "backends/cpu/simd/int8/word_winograd.h"
#include "graph/quantization.h"

namespace resnet::cpu {
namespace {

constexpr int kKernelSide = 3;
constexpr int kWordBits = 16;

int64_t tile_count(const Correlation& c) {
  return c.batch * ceil_div(c.rows, kWordTile) * ceil_div(c.columns, kWordTile);
}

// Twice the usual transform, so both directions together give `kWordKernelGain`.
std::array<int, kWordPatch> transform_taps(int a, int b, int c) {
  return {2 * a, a + b + c, a - b + c, 2 * c};
}

class QuantizedWinograd {
 public:
  QuantizedWinograd(Plan& plan, const Correlation& c, const QuantizedOperands& in)
      : c_(c),
        in_(in),
        blocking_(word_blocking(plan, c, tile_count(c))),
        weights_(plan.allocate(kWordPoints * c.channels * whole_blocks(c.filters), kWordBits)),
        starts_(plan.allocate(whole_blocks(c.filters))),
        outside_(plan.allocate(c.channels, kByteBits)) {}

  Step packing() const {
    return {.kernel = "transform weights",
            .reads = {in_.kernel, in_.zero_point},
            .writes = {weights_, starts_, outside_},
            .tasks = ceil_div(c_.filters, kBlock),
            .run = [kernel = *this](int64_t block, float*) { kernel.pack(block); }};
  }

  const WordBlocking& blocking() const { return blocking_; }

  void run_slab(const Sink& y, int64_t part, Range tiles, Range filters, float* pixels) const {
    auto* sums = reinterpret_cast<int32_t*>(pixels + blocking_.pixels_size);
    auto* inputs = reinterpret_cast<int16_t*>(sums + blocking_.sums_size);
    for (int64_t i = 0; i < tiles.size(); ++i) transform(tiles.begin + i, inputs + i * blocking_.tile_words);
    for (int64_t first = filters.begin; first < filters.end; first += blocking_.chunk_filters) {
      const Range chunk = {first, std::min(first + blocking_.chunk_filters, filters.end)};
      for (int64_t filter = chunk.begin; filter < chunk.end; filter += kBlock) {
        multiply_words({.tiles = tiles.size(),
                        .channels = c_.channels,
                        .inputs = inputs,
                        .tile_stride = blocking_.tile_words,
                        .point_stride = blocking_.point_words,
                        .weights = weights_of(filter),
                        .starts = starts_->data_as<int32_t>() + filter,
                        .scales = in_.filter_scale->data + filter,
                        .sums = sums,
                        .pixels = pixels + filter - chunk.begin,
                        .pixel_stride = blocking_.pixel_stride});
      }
      finish(y, part, tiles, chunk, pixels);
    }
  }

 private:
  struct Corner {
    int64_t image, top, left;  // among the results
  };

  Corner corner_of(int64_t tile) const {
    const int64_t across = ceil_div(c_.columns, kWordTile);
    const int64_t down = ceil_div(c_.rows, kWordTile);
    return {tile / across / down, tile / across % down * kWordTile, tile % across * kWordTile};
  }

  int16_t* weights_of(int64_t first_filter) const {
    return weights_->data_as<int16_t>() + first_filter * kWordPoints * c_.channels;
  }

  void pack(int64_t block) const {
    const float* zero_points = in_.zero_point->data;
    if (block == 0) std::copy_n(zero_points, c_.channels, outside_->data_as<uint8_t>());
    const int64_t first = block * kBlock;
    int16_t* packed = weights_of(first);
    int32_t* starts = starts_->data_as<int32_t>() + first;
    std::fill_n(packed, kWordPoints * c_.channels * kBlock, 0);
    std::fill_n(starts, kBlock, 0);
    for (int64_t channel = 0; channel < c_.channels; ++channel) {
      for (int64_t f = 0; f < std::min(kBlock, c_.filters - first); ++f) {
        const auto tap = [&](int y, int x) {
          const int64_t input = (y * kKernelSide + x) * c_.channels + channel;
          return static_cast<int>(in_.kernel->data[input * c_.filters + first + f]) - kKernelZeroPoint;
        };
        std::array<int, kWordPatch> rows[kKernelSide];
        for (int y = 0; y < kKernelSide; ++y) {
          rows[y] = transform_taps(tap(y, 0), tap(y, 1), tap(y, 2));
          starts[f] -= static_cast<int>(zero_points[channel]) * (tap(y, 0) + tap(y, 1) + tap(y, 2));
        }
        for (int x = 0; x < kWordPatch; ++x) {
          const auto column = transform_taps(rows[0][x], rows[1][x], rows[2][x]);
          for (int y = 0; y < kWordPatch; ++y)
            packed[word_place(y * kWordPatch + x, c_.channels, channel, f)] = static_cast<int16_t>(column[y]);
        }
      }
    }
  }

  void transform(int64_t tile, int16_t* to) const {
    const auto [image, top, left] = corner_of(tile);
    const uint8_t* levels = in_.levels->data_as<uint8_t>() + image * c_.height * c_.width * c_.channels;
    const uint8_t* pixels[kWordPoints];
    for (int64_t i = 0; i < kWordPoints; ++i) {
      const int64_t y = top - c_.top + i / kWordPatch;
      const int64_t x = left - c_.left + i % kWordPatch;
      const bool inside = y >= 0 && y < c_.height && x >= 0 && x < c_.width;
      pixels[i] = inside ? levels + (y * c_.width + x) * c_.channels : outside_->data_as<uint8_t>();
    }
    transform_levels(pixels, c_.channels, to, blocking_.point_words);
  }

  void finish(const Sink& y, int64_t part, Range tiles, Range filters, const float* pixels) const {
    for (int64_t tile = tiles.begin; tile < tiles.end;) {
      const auto [image, top, left] = corner_of(tile);
      const int64_t width = std::min(c_.columns - left, (tiles.end - tile) * kWordTile);
      for (int64_t line = 0; line < std::min(kWordTile, c_.rows - top); ++line) {
        const int64_t pixel = (line * tiles.size() + tile - tiles.begin) * kWordTile;
        finish_rows(y, part, {(image * c_.rows + top + line) * c_.columns + left, width}, filters,
                    pixels + pixel * blocking_.pixel_stride, blocking_.pixel_stride);
      }
      tile += ceil_div(width, kWordTile);
    }
  }

  Correlation c_;
  QuantizedOperands in_;
  WordBlocking blocking_;
  Buffer* weights_;
  Buffer* starts_;
  Buffer* outside_;  // a pixel of zero points
};

}  // namespace

bool suits_quantized_winograd(const Correlation& c) {
  // With fewer, the transforms cost more than they save.
  constexpr int64_t kLeastChannels = 2 * kBlock;
  const bool is_3x3 = c.taps_high == kKernelSide && c.taps_wide == kKernelSide && c.stride == 1;
  const bool fits =
      c.channels % kBlock == 0 && c.channels >= kLeastChannels && c.channels <= kMostWordChannels;
  if (!is_3x3 || !fits || !word_winograd_is_faster()) return false;

  // For each pair of channel and filter, in products of bytes.
  constexpr double kWordProductCost = 1.6, kFetchWordCost = 10;
  const double cost = kWordPoints * (static_cast<double>(tile_count(c)) * kWordProductCost + kFetchWordCost);
  return cost < static_cast<double>(c.results() * kKernelSide * kKernelSide);
}

void add_quantized_winograd(Plan& plan, const Correlation& c, const QuantizedOperands& in, Sink& y) {
  add_quantized_kernel(plan, "int8 conv 3x3, winograd 2", QuantizedWinograd(plan, c, in), c.flops(), in, y);
}

}  // namespace resnet::cpu
