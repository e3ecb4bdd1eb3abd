#include "models/import/torch_layout.h"

#include <algorithm>

namespace resnet {

Shape from_torch_kernel_shape(const Shape& shape) {
  Shape ours = shape;
  if (ours.size() < 2) return ours;
  std::swap(ours[0], ours[1]);
  std::ranges::rotate(ours, ours.begin() + 2);
  return ours;
}

Shape to_torch_kernel_shape(const Shape& shape) {
  Shape theirs = shape;
  if (theirs.size() < 2) return theirs;
  std::ranges::rotate(theirs, theirs.end() - 2);
  std::swap(theirs[0], theirs[1]);
  return theirs;
}

Tensor from_torch_kernel(const Tensor& kernel) {
  Tensor result(DType::F32, from_torch_kernel_shape(kernel.shape()));
  if (kernel.shape().size() < 2 || kernel.size() == 0) return kernel.reshaped(result.shape());
  const int64_t outputs = kernel.shape()[0];
  const int64_t inputs = kernel.shape()[1];
  const int64_t taps = kernel.size() / (outputs * inputs);
  const float* from = kernel.values<float>().data();
  float* to = result.values<float>().data();
  // A cache line of outputs at a time, so that both sides stream.
  constexpr int64_t kRun = 16;
  for (int64_t first = 0; first < outputs; first += kRun) {
    const int64_t end = std::min(first + kRun, outputs);
    for (int64_t input = 0; input < inputs; ++input) {
      for (int64_t tap = 0; tap < taps; ++tap) {
        for (int64_t output = first; output < end; ++output) {
          to[(tap * inputs + input) * outputs + output] = from[(output * inputs + input) * taps + tap];
        }
      }
    }
  }
  return result;
}

}  // namespace resnet
