#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

namespace resnet {

/// Element types. F64 serves gradient checks, and I64 files; devices compute in the others.
enum class DType { F32, F64, BF16, F16, I32, I64, U8, Bool };

/// Sizes of a row-major array, outermost first. A scalar has none.
using Shape = std::vector<int64_t>;

/// In a graph, the size that stands for the number of examples until the graph is compiled.
inline constexpr int64_t kBatch = -1;

/// A dense row-major array in host memory. Copies share their elements; `clone` does not.
class Tensor {
 public:
  /// A tensor with no elements.
  Tensor() = default;
  /// Zeros. Throws Error if a size is negative or the total is absurd.
  Tensor(DType dtype, Shape shape);
  /// `values` rounded to `dtype`. Throws Error unless there is one for each element.
  Tensor(DType dtype, Shape shape, const std::vector<double>& values);

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int64_t size() const { return size_; }

  std::span<std::byte> bytes() { return {data_.get(), byte_size()}; }
  std::span<const std::byte> bytes() const { return {data_.get(), byte_size()}; }

  /// The elements as float, double, int32_t, int64_t, uint8_t or bool. Throws Error on another type's tensor.
  template <class T>
  std::span<T> values() {
    require(dtype_of<T>());
    return {reinterpret_cast<T*>(data_.get()), static_cast<size_t>(size_)};
  }
  template <class T>
  std::span<const T> values() const {
    require(dtype_of<T>());
    return {reinterpret_cast<const T*>(data_.get()), static_cast<size_t>(size_)};
  }

  /// One element of any type, by flat index. Convenient rather than fast. Throws Error out of range.
  double at(int64_t index) const;
  /// Floats round to nearest even; integers truncate and saturate, with NaN as 0; Bool is "not zero".
  void set(int64_t index, double value);

  Tensor clone() const;
  /// The same elements, shared, under another shape of equal size.
  Tensor reshaped(Shape shape) const;

 private:
  template <class T>
  static constexpr DType dtype_of() {
    if constexpr (std::is_same_v<T, float>) return DType::F32;
    if constexpr (std::is_same_v<T, double>) return DType::F64;
    if constexpr (std::is_same_v<T, int32_t>) return DType::I32;
    if constexpr (std::is_same_v<T, int64_t>) return DType::I64;
    if constexpr (std::is_same_v<T, uint8_t>) return DType::U8;
    if constexpr (std::is_same_v<T, bool>) return DType::Bool;
  }
  size_t byte_size() const;
  void require(DType dtype) const;
  void require_index(int64_t index) const;

  DType dtype_ = DType::F32;
  Shape shape_ = {0};
  int64_t size_ = 0;
  std::shared_ptr<std::byte> data_;
};

}  // namespace resnet
