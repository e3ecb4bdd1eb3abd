#include "backends/cpu/kernels/conv/convolution.h"

#include "backends/cpu/kernels/conv/algorithm.h"
#include "backends/cpu/kernels/conv/depthwise_conv.h"
#include "backends/cpu/kernels/conv/direct_conv.h"
#include "backends/cpu/kernels/conv/grouped_conv.h"
#include "backends/cpu/kernels/conv/winograd_conv.h"
#include "backends/cpu/kernels/formula.h"
#include "backends/cpu/kernels/row_steps.h"

namespace resnet::cpu {
namespace {

// Depthwise layers have no sum over channels to make a product of, so they multiply floats.
std::string grouped_name(const Plan& plan, const Convolution& conv, const char* pass) {
  return kernel_name(conv, pass, {&micro_kernel_for(plan, conv.is_depthwise() ? DType::F32 : conv.dtype)});
}

// Overlapping windows read each pixel several times, and an activation costs too much to repeat.
Source readable(Plan& plan, const Convolution& conv, const Source& source) {
  const bool one_tap = conv.window.height * conv.window.width == 1;
  const bool read_once = one_tap || conv.is_depthwise();
  if (source.kind != Source::Kind::Activated || read_once) return source;
  return add_stored_copy(plan, source, conv.dtype == DType::BF16 ? Element::BF16 : Element::F32);
}

void add_correlations(Plan& plan, const Convolution& conv, const char* pass,
                      const std::vector<Correlation>& phases, const Source& from, Sink& to) {
  const Algorithm algorithm = fastest_algorithm(plan, phases[0], conv.dtype);
  const std::string name = kernel_name(conv, pass, algorithm);
  if (algorithm.tile > 0) return add_winograd_correlation(plan, name, algorithm, phases[0], from, to);
  add_direct_correlation(plan, name, *algorithm.kernel, phases, from, to);
}

}  // namespace

Buffer* add_scaled_filters(Plan& plan, const Convolution& conv, Buffer* kernel, Buffer* filter_scale) {
  if (filter_scale == nullptr) return kernel;
  Buffer* scaled = plan.allocate(kernel->size);
  const View each_row = View::broadcast({conv.filters}, {conv.depth(), conv.filters});
  add_formula(plan,
              {{.input = kernel},
               {.input = filter_scale, .view = each_row},
               {.op = Op::Mul, .operands = {0, 1}, .output = scaled}},
              kernel->size);
  return scaled;
}

void add_convolution(Plan& plan, const Convolution& conv, const Source& given_x, Buffer* kernel,
                     Buffer* filter_scale, Sink& y) {
  const Source x = readable(plan, conv, given_x);
  if (conv.window.groups > 1) {
    const auto add = conv.is_depthwise() ? add_depthwise_convolution : add_grouped_convolution;
    return add(plan, grouped_name(plan, conv, ""), conv, x, kernel, filter_scale, y);
  }
  add_correlations(plan, conv, "", {forward_correlation(conv, kernel, filter_scale)}, x, y);
}

void add_input_gradient(Plan& plan, const Convolution& conv, const Source& given_dy, Buffer* kernel,
                        Sink& dx) {
  constexpr const char* kPass = " input gradient";
  const Source dy = readable(plan, conv, given_dy);
  if (conv.window.groups > 1) {
    const auto add = conv.is_depthwise() ? add_depthwise_input_gradient : add_grouped_input_gradient;
    return add(plan, grouped_name(plan, conv, kPass), conv, dy, kernel, dx);
  }
  add_correlations(plan, conv, kPass, backward_correlations(conv, kernel), dy, dx);
}

void add_kernel_gradient(Plan& plan, const Convolution& conv, const Source& given_dy, const Source& given_x,
                         Buffer* dkernel) {
  constexpr const char* kPass = " kernel gradient";
  const Source dy = readable(plan, conv, given_dy);
  const Source x = readable(plan, conv, given_x);
  if (conv.window.groups > 1) {
    const auto add = conv.is_depthwise() ? add_depthwise_kernel_gradient : add_grouped_kernel_gradient;
    return add(plan, grouped_name(plan, conv, kPass), conv, dy, x, dkernel);
  }
  const Correlation forward = forward_correlation(conv, nullptr, nullptr);
  const Algorithm algorithm = fastest_gradient_algorithm(plan, forward, conv.dtype);
  const std::string name = kernel_name(conv, kPass, algorithm);
  if (algorithm.tile > 0)
    return add_winograd_kernel_gradient(plan, name, algorithm.tile, forward, dy, x, dkernel);
  add_direct_kernel_gradient(plan, name, *algorithm.kernel, forward, dy, x, dkernel);
}

}  // namespace resnet::cpu
