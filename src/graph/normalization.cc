#include "graph/normalization.h"

#include <cmath>

#include "core/error.h"
#include "graph/graph.h"

namespace resnet {
namespace {

Value per_channel(Value images, const std::vector<double>& values) {
  if (values.size() == 1) return scalar_like(images, values[0]);
  const int64_t channels = images.shape().back();
  if (std::ssize(values) != channels) {
    fail("the normalisation is for {} channels, but the images have {}", values.size(), channels);
  }
  return images.graph().constant(Tensor(DType::F32, {channels}, values));
}

Value standardize(Value images) {
  const Shape shape = images.shape();
  const auto count = static_cast<double>(shape.at(1) * shape.at(2) * shape.at(3));
  const Value centred = images - reduce_mean(images, {1, 2, 3}, true);
  const Value deviation = sqrt(reduce_mean(centred * centred, {1, 2, 3}, true));
  return centred / maximum(deviation, scalar_like(images, 1 / std::sqrt(count)));
}

}  // namespace

Value normalize(Value images, const Normalization& normalization) {
  const Value x = cast(images, DType::F32);
  if (normalization.per_image) return standardize(x);
  return (x - per_channel(x, normalization.mean)) / per_channel(x, normalization.deviation);
}

}  // namespace resnet
