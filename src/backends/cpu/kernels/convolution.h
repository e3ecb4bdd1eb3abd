#pragma once

#include "backends/cpu/simd/rows.h"
#include "graph/node.h"

// A convolution and its two gradients. Each picks its algorithm from the shape and the instruction set.
namespace resnet::cpu {

struct Convolution {
  int64_t batch = 0, channels = 0, filters = 0;
  WindowAttrs window;
  DType dtype = DType::F32;  ///< the precision that the graph asks for; more may be given

  int64_t output_pixels() const { return batch * window.output_height() * window.output_width(); }
  int64_t depth() const { return channels * window.height * window.width; }
  double flops() const {
    return 2.0 * static_cast<double>(output_pixels()) * static_cast<double>(depth() * filters);
  }
};

/// `filter_scale`, if not null, is folded into the kernel.
void add_convolution(Plan& plan, const Convolution& conv, const Source& x, Buffer* kernel,
                     Buffer* filter_scale, Sink& y);
void add_input_gradient(Plan& plan, const Convolution& conv, const Source& dy, Buffer* kernel, Sink& dx);
void add_kernel_gradient(Plan& plan, const Convolution& conv, const Source& dy, const Source& x,
                         Buffer* dkernel);

}  // namespace resnet::cpu
