#include "core/dtype.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "core/error.h"

namespace resnet {
namespace {

struct DTypeFacts {
  std::string_view name;
  size_t size;
};
constexpr std::array<DTypeFacts, 8> kDTypes = {
    {{"F32", 4}, {"F64", 8}, {"BF16", 2}, {"F16", 2}, {"I32", 4}, {"I64", 8}, {"U8", 1}, {"BOOL", 1}}};

double saturate(double value, double low, double high) {
  return std::isnan(value) ? 0 : std::clamp(std::trunc(value), low, high);
}

}  // namespace

size_t size_of(DType dtype) { return kDTypes[static_cast<size_t>(dtype)].size; }
bool is_half(DType dtype) { return dtype == DType::BF16 || dtype == DType::F16; }
bool is_float(DType dtype) { return dtype == DType::F32 || dtype == DType::F64 || is_half(dtype); }
std::string_view name_of(DType dtype) { return kDTypes[static_cast<size_t>(dtype)].name; }

DType dtype_named(std::string_view name) {
  for (size_t i = 0; i < kDTypes.size(); ++i) {
    if (kDTypes[i].name == name) return static_cast<DType>(i);
  }
  fail("unknown element type '{}'", name);
}

uint16_t to_bf16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  if (std::isnan(value)) return (bits >> 16) | 0x40;
  return (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16;
}

float from_bf16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

uint16_t to_f16(float value) {
  const uint16_t sign = std::signbit(value) ? 0x8000 : 0;
  const float size = std::fabs(value);
  if (std::isnan(value)) return sign | 0x7E00;
  if (size >= 65520.0F) return sign | 0x7C00;
  if (size < 0x1p-14F) return sign | static_cast<uint16_t>(std::nearbyint(size * 0x1p24F));
  const uint32_t bits = std::bit_cast<uint32_t>(size) - (112U << 23);  // exponent bias 127 becomes 15
  return sign | ((bits + 0xFFF + ((bits >> 13) & 1)) >> 13);
}

float from_f16(uint16_t bits) {
  const uint32_t magnitude = bits & 0x7FFF;
  float size = 0;
  if (magnitude < 0x400) {
    size = static_cast<float>(magnitude) * 0x1p-24F;
  } else {
    size = std::bit_cast<float>((magnitude << 13) + ((magnitude >= 0x7C00 ? 224U : 112U) << 23));
  }
  return (bits & 0x8000) != 0 ? -size : size;
}

double round_to(DType dtype, double value) {
  switch (dtype) {
    case DType::F32: return static_cast<float>(value);
    case DType::F64: return value;
    case DType::BF16: return from_bf16(to_bf16(static_cast<float>(value)));
    case DType::F16: return from_f16(to_f16(static_cast<float>(value)));
    case DType::I32: return saturate(value, INT32_MIN, INT32_MAX);
    case DType::I64: return saturate(value, -0x1p63, 0x1p63 - 1024);
    case DType::U8: return saturate(value, 0, 255);
    case DType::Bool: return value != 0 ? 1 : 0;
  }
  return value;
}

Tensor converted(const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  Tensor result(dtype, tensor.shape());
  if (tensor.dtype() == DType::U8 && dtype == DType::F32) {  // each image that is served
    std::ranges::copy(tensor.values<uint8_t>(), result.values<float>().begin());
    return result;
  }
  if (is_half(tensor.dtype()) && dtype == DType::F32) {  // published weights
    const std::span halves(reinterpret_cast<const uint16_t*>(tensor.bytes().data()), tensor.size());
    std::ranges::transform(halves, result.values<float>().begin(),
                           tensor.dtype() == DType::BF16 ? from_bf16 : from_f16);
    return result;
  }
  for (int64_t i = 0; i < tensor.size(); ++i) result.set(i, tensor.at(i));
  return result;
}

}  // namespace resnet
