// What a convolution of levels needs besides the algorithms: its zero points, in the form that each takes.
#include "backends/cpu/kernels/quantized_conv.h"

#include <algorithm>

#include "backends/cpu/kernels/algorithm.h"
#include "backends/cpu/kernels/direct_conv.h"
#include "backends/cpu/kernels/winograd_conv.h"
#include "graph/quantization.h"

namespace resnet::cpu {
namespace {

// The direct algorithm multiplies the levels as they are. Pixels outside the image hold the zero points,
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

// Winograd's takes the zero points off as it reads.
Source centred_levels(Plan& plan, const QuantizedOperands& in) {
  const int64_t channels = in.zero_point->size;
  const int64_t stride = whole_blocks(channels);
  Buffer* coefficients = plan.allocate(2 * stride);
  plan.add({.kernel = "zero point terms",
            .reads = {in.zero_point},
            .writes = {coefficients},
            .run = [=](int64_t, float*) {
              std::fill_n(coefficients->data, 2 * stride, 1.0F);
              std::transform(in.zero_point->data, in.zero_point->data + channels, coefficients->data + stride,
                             std::negate());
            }});
  return {
      .kind = Source::Kind::Quantized, .channels = channels, .x = in.levels, .coefficients = coefficients};
}

}  // namespace

void add_quantized_convolution(Plan& plan, const Convolution& conv, QuantizedOperands in, Buffer* norm_scale,
                               Sink& y) {
  Correlation c = forward_correlation(conv, in.kernel, nullptr);
  c.taps.zero_point = kKernelZeroPoint;
  c.sum_scales =
      add_scaled_filters(plan, {.channels = 1, .filters = conv.filters}, in.filter_scale, norm_scale);
  const Algorithm algorithm = fastest_algorithm(plan, c, DType::U8);
  const std::string name = kernel_name(conv, "", algorithm);
  if (algorithm.tile > 0)
    return add_winograd_correlation(plan, name, algorithm, c, centred_levels(plan, in), y);
  add_zero_point_terms(plan, c, in.zero_point);
  add_direct_correlation(plan, name, *algorithm.kernel, {c}, {.channels = c.channels, .x = in.levels}, y);
}

}  // namespace resnet::cpu
