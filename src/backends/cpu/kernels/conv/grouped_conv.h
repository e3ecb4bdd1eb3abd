#pragma once

#include "backends/cpu/kernels/conv/convolution.h"

// Grouped convolutions other than depthwise ones.
namespace resnet::cpu {

void add_grouped_convolution(Plan& plan, const std::string& name, const Convolution& conv, const Source& x,
                             Buffer* kernel, Buffer* filter_scale, Sink& y);
void add_grouped_input_gradient(Plan& plan, const std::string& name, const Convolution& conv,
                                const Source& dy, Buffer* kernel, Sink& dx);
void add_grouped_kernel_gradient(Plan& plan, const std::string& name, const Convolution& conv,
                                 const Source& dy, const Source& x, Buffer* dkernel);

}  // namespace resnet::cpu
