// Convolution on bytes: y[results, filters] = patches[results, depth] weights[depth, filters]. Each row of
// taps is padded to whole spans with weights of zero. Pixels outside the image hold the zero points, whose
// share of each sum is taken off in advance.
//   task: a run of slabs, and a range of filters
//     for each slab of results
//       gather patches[slab, depth], unless they are the input itself
//       for each chunk of filters:  multiply, and pass the sums through the Sink
#include "backends/cpu/kernels/quantized_conv.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "backends/cpu/kernels/patches.h"
#include "backends/cpu/kernels/quantized_step.h"
#include "backends/cpu/kernels/quantized_winograd.h"
#include "backends/cpu/simd/int8/byte_product.h"
#include "graph/quantization.h"

namespace resnet::cpu {
namespace {

constexpr int64_t kCopyBytes = 16;

// Copies up to `kCopyBytes` more than it is asked to. Most runs are too short to pay for a call of memcpy.
void copy_run(const uint8_t* from, int64_t count, uint8_t* to) {
  for (int64_t i = 0; i < count; i += kCopyBytes) std::memcpy(to + i, from + i, kCopyBytes);
}

class QuantizedConvolution {
 public:
  QuantizedConvolution(Plan& plan, const Correlation& c, const QuantizedOperands& in)
      : c_(c),
        in_(in),
        tap_row_(round_up(c_.taps_wide * c_.channels, kQuadSpan)),
        depth_(c_.taps_high * tap_row_),
        blocking_(byte_blocking(plan, c_, depth_)),
        weights_(plan.allocate(depth_ * whole_blocks(c_.filters), kByteBits)),
        starts_(plan.allocate(whole_blocks(c_.filters))),
        within_limit_(plan.allocate(ceil_div(c_.filters, kBlock), kByteBits)),
        outside_(plan.allocate(c_.channels, kByteBits)) {}

  Step packing() const {
    return {.kernel = "pack weights",
            .reads = {in_.kernel, in_.zero_point},
            .writes = {weights_, starts_, within_limit_, outside_},
            .tasks = within_limit_->size,
            .run = [kernel = *this](int64_t block, float*) { kernel.pack(block); }};
  }

  const ByteBlocking& blocking() const { return blocking_; }

  void run_slab(const Sink& y, int64_t part, Range results, Range filters, float* sums) const {
    const uint8_t* patches = in_.levels->data_as<uint8_t>();
    if (c_.pointwise()) {
      patches += results.begin * c_.channels;
    } else {
      auto* gathered = reinterpret_cast<uint8_t*>(sums + blocking_.sums_size);
      for_each_run(c_, results, [&](int64_t image, int64_t row, Range columns, int64_t offset) {
        for (int64_t x = columns.begin; x < columns.end; ++x, ++offset)
          gather_patch(image, row, x, gathered + offset * blocking_.patch_bytes);
      });
      patches = gathered;
    }
    for (int64_t first = filters.begin; first < filters.end; first += blocking_.chunk_filters) {
      const Range chunk = {first, std::min(first + blocking_.chunk_filters, filters.end)};
      const int64_t blocks = ceil_div(chunk.size(), kBlock);
      const bool* within_limit = within_limit_->data_as<bool>() + first / kBlock;
      multiply_bytes({.rows = results.size(),
                      .depth = depth_,
                      .blocks = blocks,
                      .a = patches,
                      .a_row = c_.pointwise() ? c_.channels : blocking_.patch_bytes,
                      .b = weights_->data_as<int8_t>() + first * depth_,
                      .within_quad_limit = std::count(within_limit, within_limit + blocks, false) == 0,
                      .starts = starts_->data_as<int32_t>() + first,
                      .scales = in_.filter_scale->data + first,
                      .c = sums,
                      .c_row = blocking_.sum_stride});
      finish_rows(y, part, {results.begin, results.size()}, chunk, sums, blocking_.sum_stride);
    }
  }

 private:
  void pack(int64_t block) const {
    const float* zero_points = in_.zero_point->data;
    if (block == 0) std::copy_n(zero_points, c_.channels, outside_->data_as<uint8_t>());
    int8_t* packed = weights_->data_as<int8_t>() + block * depth_ * kBlock;
    int32_t* starts = starts_->data_as<int32_t>() + block * kBlock;
    std::fill_n(packed, depth_ * kBlock, 0);
    std::fill_n(starts, kBlock, 0);
    const int64_t filters = std::min(kBlock, c_.filters - block * kBlock);
    const int64_t row_size = c_.taps_wide * c_.channels;
    for (int64_t k = 0; k < c_.depth(); ++k) {
      const float* stored = in_.kernel->data + k * c_.filters + block * kBlock;
      int8_t* lanes = packed + packed_place(k / row_size * tap_row_ + k % row_size, 0);
      const auto zero_point = static_cast<int32_t>(zero_points[k % c_.channels]);
      for (int64_t f = 0; f < filters; ++f) {
        const int32_t weight = static_cast<int32_t>(stored[f]) - kKernelZeroPoint;
        lanes[f * kLaneBytes] = static_cast<int8_t>(weight);
        starts[f] -= zero_point * weight;
      }
    }
    within_limit_->data_as<bool>()[block] = is_within_quad_limit(packed);
  }

  bool is_within_quad_limit(const int8_t* packed) const {
    for (int64_t span = 0; span < depth_; span += kQuadSpan) {
      for (int64_t f = 0; f < kBlock; ++f) {
        int positive[2] = {}, negative[2] = {};
        for (int64_t k = 0; k < kQuadSpan; ++k) {
          const int8_t weight = packed[packed_place(span + k, f)];
          positive[quad_of(k)] += std::max<int>(weight, 0);
          negative[quad_of(k)] -= std::min<int>(weight, 0);
        }
        if (std::max({positive[0], positive[1], negative[0], negative[1]}) > kQuadLimit) return false;
      }
    }
    return true;
  }

  // Each copy covers the junk after the one before.
  void gather_patch(int64_t image, int64_t y, int64_t x, uint8_t* to) const {
    const int64_t left = x * c_.stride - c_.left;
    const bool inside_columns = left >= 0 && left + c_.taps_wide <= c_.width;
    const uint8_t* levels = in_.levels->data_as<uint8_t>();
    for (int64_t tap_y = 0; tap_y < c_.taps_high; ++tap_y, to += tap_row_) {
      const int64_t row = y * c_.stride - c_.top + tap_y;
      const bool inside_rows = row >= 0 && row < c_.height;
      const int64_t first = ((image * c_.height + row) * c_.width + left) * c_.channels;
      if (inside_rows && inside_columns) {
        copy_run(levels + first, c_.taps_wide * c_.channels, to);
        continue;
      }
      for (int64_t tap_x = 0; tap_x < c_.taps_wide; ++tap_x) {
        const bool inside = inside_rows && left + tap_x >= 0 && left + tap_x < c_.width;
        const int64_t at = tap_x * c_.channels;
        copy_run(inside ? levels + first + at : outside_->data_as<uint8_t>(), c_.channels, to + at);
      }
    }
  }

  Correlation c_;
  QuantizedOperands in_;
  int64_t tap_row_, depth_;  // with their padding
  ByteBlocking blocking_;
  Buffer* weights_;
  Buffer* starts_;
  Buffer* within_limit_;  // for each block of filters
  Buffer* outside_;       // a pixel of zero points
};

}  // namespace

void add_quantized_convolution(Plan& plan, const Convolution& conv, QuantizedOperands in, Buffer* norm_scale,
                               Sink& y) {
  in.filter_scale =
      add_scaled_filters(plan, {.channels = 1, .filters = conv.filters}, in.filter_scale, norm_scale);
  const Correlation c = forward_correlation(conv, nullptr, nullptr);
  if (suits_quantized_winograd(c)) return add_quantized_winograd(plan, c, in, y);
  const WindowAttrs& w = conv.window;
  const std::string stride = w.stride > 1 ? fmt::format("/{}", w.stride) : "";
  add_quantized_kernel(plan, fmt::format("int8 conv {}x{}{}", w.height, w.width, stride),
                       QuantizedConvolution(plan, c, in), c.flops(), in, y);
}

}  // namespace resnet::cpu
