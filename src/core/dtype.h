#pragma once

#include <string_view>

#include "resnet/tensor.h"

namespace resnet {

size_t size_of(DType dtype);
bool is_float(DType dtype);
bool is_half(DType dtype);

/// "F32", "BF16", "BOOL" and so on: the names that safetensors uses.
std::string_view name_of(DType dtype);
/// Throws Error on an unknown name.
DType dtype_named(std::string_view name);

/// Round to nearest even.
uint16_t to_bf16(float value);
uint16_t to_f16(float value);
float from_bf16(uint16_t bits);
float from_f16(uint16_t bits);

/// `value` as a tensor of `dtype` would hold it.
double round_to(DType dtype, double value);

/// A copy in another type, or `tensor` itself if it already has it.
Tensor converted(const Tensor& tensor, DType dtype);

}  // namespace resnet
