#pragma once

#include <array>

#include "backends/cpu/plan.h"

namespace resnet::cpu {

/// Maps the elements of a row-major array to places in a buffer. Broadcasts, transposes, slices, padding and
/// concatenation are all copies through one.
class View {
 public:
  View(const Shape& shape, const Shape& strides, int64_t first = 0);
  static View broadcast(const Shape& from, const Shape& to);

  bool is_identity() const { return first_ == 0 && rank_ == 1 && (strides_[0] == 1 || sizes_[0] == 1); }
  /// After how many elements it repeats itself, as a value for each channel does. Otherwise 0.
  int64_t period() const {
    if (rank_ == 1 && strides_[0] == 0) return 1;
    return rank_ == 2 && strides_[1] == 0 ? sizes_[0] : 0;
  }

  int64_t place_of(int64_t element) const;

  /// From F32 or BF16.
  void gather(Pointer buffer, Range elements, float* to) const;
  void scatter(const float* from, Range elements, float* buffer) const;

 private:
  template <class Visit>
  void for_each_run(Range elements, const Visit& visit) const;

  // Innermost first, with neighbouring axes merged where they can be.
  std::array<int64_t, 8> sizes_{1}, strides_{0};
  int rank_ = 1;
  int64_t first_;
};

}  // namespace resnet::cpu
