#pragma once

#include "backends/cpu/kernels/conv/convolution.h"

// Convolutions by oneDNN, for bfloat16 on processors with AMX, for which we have no kernel, and for all types
// when `Tuning::prefers_onednn` is set. Each function returns false, and adds nothing, where oneDNN is not
// used.
namespace resnet::cpu {

bool built_with_onednn();

bool add_onednn_convolution(Plan& plan, const Convolution& conv, const Source& x, Buffer* kernel,
                            Buffer* filter_scale, Sink& y);
bool add_onednn_input_gradient(Plan& plan, const Convolution& conv, const Source& dy, Buffer* kernel,
                               Sink& dx);
bool add_onednn_kernel_gradient(Plan& plan, const Convolution& conv, const Source& dy, const Source& x,
                                Buffer* dkernel);

}  // namespace resnet::cpu
