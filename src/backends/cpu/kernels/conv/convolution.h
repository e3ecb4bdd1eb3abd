#pragma once

#include <string>

#include "backends/cpu/simd/rows.h"
#include "graph/node.h"

// A convolution and its two gradients. Each picks its algorithm from the shape and the micro-kernels.
namespace resnet::cpu {

struct Convolution {
  int64_t batch = 0, channels = 0, filters = 0;
  WindowAttrs window;
  DType dtype = DType::F32;  ///< the precision that the graph asks for; more may be given

  int64_t output_pixels() const { return batch * window.output_height() * window.output_width(); }
  int64_t depth() const { return channels / window.groups * window.height * window.width; }
  bool is_depthwise() const { return window.groups > 1 && window.groups == channels && channels == filters; }
  double flops() const {
    return 2.0 * static_cast<double>(output_pixels()) * static_cast<double>(depth() * filters);
  }
};

/// The kernel with each filter times its scale, or the kernel itself if that is null.
Buffer* add_scaled_filters(Plan& plan, const Convolution& conv, Buffer* kernel, Buffer* filter_scale);

/// `filter_scale`, if not null, is folded into the kernel.
void add_convolution(Plan& plan, const Convolution& conv, const Source& given_x, Buffer* kernel,
                     Buffer* filter_scale, Sink& y);
void add_input_gradient(Plan& plan, const Convolution& conv, const Source& given_dy, Buffer* kernel,
                        Sink& dx);
void add_kernel_gradient(Plan& plan, const Convolution& conv, const Source& given_dy, const Source& given_x,
                         Buffer* dkernel);

}  // namespace resnet::cpu
