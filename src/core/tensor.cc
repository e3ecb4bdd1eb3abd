#include "resnet/tensor.h"

#include <algorithm>
#include <cstdlib>

#include "core/dtype.h"
#include "core/error.h"
#include "core/shape.h"

namespace resnet {

Tensor::Tensor(DType dtype, Shape shape)
    : dtype_(dtype), shape_(std::move(shape)), size_(element_count(shape_)) {
  // calloc leaves large blocks untouched until they are used.
  data_.reset(static_cast<std::byte*>(std::calloc(std::max<size_t>(byte_size(), 1), 1)), std::free);
  if (!data_) fail("out of memory for a {} tensor of shape {}", name_of(dtype_), to_string(shape_));
}

Tensor::Tensor(DType dtype, Shape shape, const std::vector<double>& values)
    : Tensor(dtype, std::move(shape)) {
  if (std::ssize(values) != size_)
    fail("{} values do not fill the shape {}", values.size(), to_string(shape_));
  for (int64_t i = 0; i < size_; ++i) set(i, values[i]);
}

size_t Tensor::byte_size() const { return size_ * size_of(dtype_); }

void Tensor::require(DType dtype) const {
  if (dtype != dtype_) fail("a {} tensor was read as {}", name_of(dtype_), name_of(dtype));
}

void Tensor::require_index(int64_t index) const {
  if (index < 0 || index >= size_)
    fail("element {} is outside a tensor of shape {}", index, to_string(shape_));
}

double Tensor::at(int64_t index) const {
  require_index(index);
  const void* data = data_.get();
  switch (dtype_) {
    case DType::F32: return static_cast<const float*>(data)[index];
    case DType::F64: return static_cast<const double*>(data)[index];
    case DType::BF16: return from_bf16(static_cast<const uint16_t*>(data)[index]);
    case DType::F16: return from_f16(static_cast<const uint16_t*>(data)[index]);
    case DType::I32: return static_cast<const int32_t*>(data)[index];
    case DType::I64: return static_cast<double>(static_cast<const int64_t*>(data)[index]);
    case DType::U8:
    case DType::Bool: return static_cast<const uint8_t*>(data)[index];
  }
  return 0;
}

void Tensor::set(int64_t index, double value) {
  require_index(index);
  void* data = data_.get();
  const double rounded = round_to(dtype_, value);
  switch (dtype_) {
    case DType::F32: static_cast<float*>(data)[index] = static_cast<float>(rounded); break;
    case DType::F64: static_cast<double*>(data)[index] = rounded; break;
    case DType::BF16: static_cast<uint16_t*>(data)[index] = to_bf16(static_cast<float>(rounded)); break;
    case DType::F16: static_cast<uint16_t*>(data)[index] = to_f16(static_cast<float>(rounded)); break;
    case DType::I32: static_cast<int32_t*>(data)[index] = static_cast<int32_t>(rounded); break;
    case DType::I64: static_cast<int64_t*>(data)[index] = static_cast<int64_t>(rounded); break;
    case DType::U8:
    case DType::Bool: static_cast<uint8_t*>(data)[index] = static_cast<uint8_t>(rounded); break;
  }
}

Tensor Tensor::clone() const {
  Tensor copy(dtype_, shape_);
  std::copy_n(data_.get(), byte_size(), copy.data_.get());
  return copy;
}

Tensor Tensor::reshaped(Shape shape) const {
  if (element_count(shape) != size_) fail("cannot view {} as {}", to_string(shape_), to_string(shape));
  Tensor view = *this;
  view.shape_ = std::move(shape);
  return view;
}

}  // namespace resnet
