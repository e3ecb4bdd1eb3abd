#include "backends/cpu/kernels/convolution.h"

#include <fmt/core.h>

#include "backends/cpu/kernels/direct_conv.h"
#include "backends/cpu/kernels/onednn_conv.h"
#include "backends/cpu/kernels/winograd_conv.h"

namespace resnet::cpu {
namespace {

std::string kernel_name(const Convolution& conv, const char* pass, int tile) {
  const WindowAttrs& w = conv.window;
  return fmt::format("conv {}x{}{}{}{}", w.height, w.width, w.stride > 1 ? fmt::format("/{}", w.stride) : "",
                     pass, tile > 0 ? fmt::format(", winograd {}", tile) : "");
}

void add_correlations(Plan& plan, const Convolution& conv, const char* pass,
                      const std::vector<Correlation>& phases, const Source& from, Sink& to) {
  const int tile = winograd_tile(plan, phases[0]);
  if (tile > 0)
    return add_winograd_correlation(plan, kernel_name(conv, pass, tile), tile, phases[0], from, to);
  add_direct_correlation(plan, kernel_name(conv, pass, 0), phases, from, to);
}

}  // namespace

void add_convolution(Plan& plan, const Convolution& conv, const Source& x, Buffer* kernel,
                     Buffer* filter_scale, Sink& y) {
  if (add_onednn_convolution(plan, conv, x, kernel, filter_scale, y)) return;
  add_correlations(plan, conv, "", {forward_correlation(conv, kernel, filter_scale)}, x, y);
}

void add_input_gradient(Plan& plan, const Convolution& conv, const Source& dy, Buffer* kernel, Sink& dx) {
  if (add_onednn_input_gradient(plan, conv, dy, kernel, dx)) return;
  add_correlations(plan, conv, " input gradient", backward_correlations(conv, kernel), dy, dx);
}

void add_kernel_gradient(Plan& plan, const Convolution& conv, const Source& dy, const Source& x,
                         Buffer* dkernel) {
  if (add_onednn_kernel_gradient(plan, conv, dy, x, dkernel)) return;
  const Correlation forward = forward_correlation(conv, nullptr, nullptr);
  const int tile = winograd_tile(plan, forward) == 4 ? 4 : 0;
  const auto add = tile > 0 ? add_winograd_kernel_gradient : add_direct_kernel_gradient;
  add(plan, kernel_name(conv, " kernel gradient", tile), forward, dy, x, dkernel);
}

}  // namespace resnet::cpu
