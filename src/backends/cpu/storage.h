#pragma once

#include <cstdint>
#include <memory>

#include "backends/cpu/plan.h"
#include "resnet/tensor.h"

namespace resnet::cpu {

/// Zeroed memory, aligned to a cache line. Large amounts are mapped on huge pages and touched only when used.
class Storage {
 public:
  Storage() = default;
  /// Throws Error if the system refuses.
  explicit Storage(int64_t bytes);

  /// What lies `offset` bytes in, as `Buffer::data` points at it.
  float* at(int64_t offset) const { return reinterpret_cast<float*>(data_.get() + offset); }
  int64_t bytes() const { return bytes_; }

 private:
  std::shared_ptr<std::byte> data_;
  int64_t bytes_ = 0;
};

/// Between a tensor and the four-byte elements of a Buffer.
void import_tensor(const Tensor& from, float* to);
/// Some of them, to the same places. Bytes may also stay bytes.
void import_elements(const Tensor& from, Range elements, Pointer to);
Tensor export_tensor(const float* from, DType dtype, const Shape& shape);

}  // namespace resnet::cpu
