#pragma once

#include "resnet/tensor.h"

/// PyTorch stores a kernel as [out, in, taps...], and we as [taps..., in, out].
namespace resnet {

/// A shape of fewer than two axes stays as it is.
Shape from_torch_kernel_shape(const Shape& shape);
Shape to_torch_kernel_shape(const Shape& shape);

/// Takes and gives float32.
Tensor from_torch_kernel(const Tensor& kernel);

}  // namespace resnet
