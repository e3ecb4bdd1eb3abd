#include "core/shape.h"

#include <algorithm>

#include "core/error.h"

namespace resnet {

int64_t element_count(const Shape& shape) {
  constexpr int64_t kMostElements = int64_t{1} << 48;
  int64_t count = 1;
  for (int64_t size : shape) {
    if (size < 0) fail("the shape {} has no fixed size", to_string(shape));
    if (__builtin_mul_overflow(count, size, &count) || count > kMostElements) {
      fail("the shape {} has more than 2^48 elements", to_string(shape));
    }
  }
  return count;
}

Shape row_major_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t i = shape.size(); i > 1; --i) strides[i - 2] = strides[i - 1] * shape[i - 1];
  return strides;
}

bool has_batch(const Shape& shape) { return std::find(shape.begin(), shape.end(), kBatch) != shape.end(); }

std::string to_string(const Shape& shape) {
  std::string text = "[";
  for (int64_t size : shape) {
    if (text.size() > 1) text += ", ";
    text += size == kBatch ? "batch" : std::to_string(size);
  }
  return text + "]";
}

}  // namespace resnet
