#pragma once

#include <cstdint>
#include <memory>

#include "resnet/tensor.h"

namespace resnet::cpu {

/// Zeroed floats, aligned to a cache line. Large amounts are mapped on huge pages and touched only when used.
class Storage {
 public:
  Storage() = default;
  /// Throws Error if the system refuses.
  explicit Storage(int64_t size);

  float* data() const { return data_.get(); }
  int64_t size() const { return size_; }

 private:
  std::shared_ptr<float> data_;
  int64_t size_ = 0;
};

/// Between a tensor and the four-byte elements of a Buffer.
void import_tensor(const Tensor& from, float* to);
Tensor export_tensor(const float* from, DType dtype, const Shape& shape);

}  // namespace resnet::cpu
