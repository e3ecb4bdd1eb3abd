// Built in place of onednn_conv.cc when oneDNN is not.
#include "backends/cpu/kernels/conv/onednn_conv.h"

namespace resnet::cpu {

bool built_with_onednn() { return false; }

bool add_onednn_convolution(Plan&, const Convolution&, const Source&, Buffer*, Buffer*, Sink&) {
  return false;
}
bool add_onednn_input_gradient(Plan&, const Convolution&, const Source&, Buffer*, Sink&) { return false; }
bool add_onednn_kernel_gradient(Plan&, const Convolution&, const Source&, const Source&, Buffer*) {
  return false;
}

}  // namespace resnet::cpu
