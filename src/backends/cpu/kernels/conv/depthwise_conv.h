#pragma once

#include "backends/cpu/kernels/conv/convolution.h"

// Convolutions in which each filter sees one channel, and each channel has one filter.
namespace resnet::cpu {

void add_depthwise_convolution(Plan& plan, const std::string& name, const Convolution& conv, const Source& x,
                               Buffer* kernel, Buffer* filter_scale, Sink& y);
void add_depthwise_input_gradient(Plan& plan, const std::string& name, const Convolution& conv,
                                  const Source& dy, Buffer* kernel, Sink& dx);
void add_depthwise_kernel_gradient(Plan& plan, const std::string& name, const Convolution& conv,
                                   const Source& dy, const Source& x, Buffer* dkernel);

}  // namespace resnet::cpu
