// What a convolution of levels needs besides the algorithms: its zero points.
#include "backends/cpu/kernels/conv/quantized_conv.h"

#include <algorithm>

#include "backends/cpu/kernels/conv/algorithm.h"
#include "backends/cpu/kernels/conv/direct_conv.h"
#include "backends/cpu/kernels/conv/winograd_conv.h"
#include "graph/quantization.h"

namespace resnet::cpu {
namespace {

// Both algorithms multiply the levels as they are. Pixels outside the image hold the zero points,
// whose share of each sum is taken off in advance.
void add_zero_point_terms(Plan& plan, Correlation& c, Buffer* zero_point) {
  c.outside = plan.allocate(c.tap_row(), Element::U8);
  c.sum_starts = plan.allocate(whole_blocks(c.filters));
  plan.add({.kernel = "zero point terms",
            .reads = {c.taps.weights, zero_point},
            .writes = {c.outside, c.sum_starts},
            .run = [c, zero_point](int64_t, float*) {
              for (int64_t tap = 0; tap < c.taps_wide; ++tap)
                std::copy_n(zero_point->data, c.channels, c.outside->data_as<uint8_t>() + tap * c.channels);
              auto* starts = c.sum_starts->data_as<int32_t>();
              std::fill_n(starts, c.sum_starts->size, 0);
              for (int64_t k = 0; k < c.depth(); ++k) {
                const float* weights = c.taps.weights->data + k * c.filters;
                const auto level = static_cast<int32_t>(zero_point->data[k % c.channels]);
                for (int64_t f = 0; f < c.filters; ++f)
                  starts[f] -= level * (static_cast<int32_t>(weights[f]) - kKernelZeroPoint);
              }
            }});
}

}  // namespace

Buffer* add_level_coefficients(Plan& plan, Direction direction, int64_t channels, Buffer* scale,
                               Buffer* zero_point) {
  const int64_t stride = whole_blocks(channels);
  const bool to_levels = direction == Direction::ToLevels;
  Buffer* coefficients = plan.allocate(2 * stride);
  plan.add({.kernel = "quantisation coefficients",
            .reads = {scale, zero_point},
            .writes = {coefficients},
            .run = [=](int64_t, float*) {
              float* factors = coefficients->data;
              float* offsets = factors + stride;
              std::fill_n(factors, 2 * stride, 0.0F);
              for (int64_t c = 0; c < channels; ++c) {
                const float step = scale != nullptr ? scale->data[c % scale->size] : 1;
                const float zero = zero_point != nullptr ? zero_point->data[c % zero_point->size] : 0;
                factors[c] = to_levels ? 1 / step : step;
                offsets[c] = to_levels ? zero : -zero * step;
              }
            }});
  return coefficients;
}

void add_quantized_convolution(Plan& plan, const Convolution& conv, QuantizedOperands in, Buffer* norm_scale,
                               Sink& y) {
  Correlation c = forward_correlation(conv, in.kernel, nullptr);
  c.taps.zero_point = kKernelZeroPoint;
  c.sum_scales =
      add_scaled_filters(plan, {.channels = 1, .filters = conv.filters}, in.filter_scale, norm_scale);
  const Algorithm algorithm = fastest_algorithm(plan, c, DType::U8);
  const std::string name = kernel_name(conv, "", algorithm);
  const Source levels = {.channels = c.channels, .x = in.levels};
  add_zero_point_terms(plan, c, in.zero_point);
  if (algorithm.tile > 0) return add_winograd_correlation(plan, name, algorithm, c, levels, y);
  add_direct_correlation(plan, name, *algorithm.kernel, {c}, levels, y);
}

}  // namespace resnet::cpu
