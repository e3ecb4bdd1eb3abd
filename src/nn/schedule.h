#pragma once

#include <cstdint>
#include <vector>

namespace resnet {

/// A learning rate for each step. It rises in a straight line to `peak`, and then goes on by its kind.
struct Schedule {
  enum class Kind {
    Constant,
    Linear,      ///< falls to reach 0 just after the last step; no step, not even the first, has rate 0
    Cosine,      ///< half a cosine, which would reach 0 just after the last step; warms up as Linear does
    Steps,       ///< falls to a tenth at each of `drops`
    Polynomial,  ///< falls as a square to 0.0001, as the originals' LARS does
  };
  Kind kind = Kind::Constant;
  double peak = 0;
  double warmup_steps = 0;  ///< need not be whole
  int64_t total_steps = 1;
  std::vector<int64_t> drops;  ///< each is the first step at a lower rate

  /// `step` counts from 0.
  double rate(int64_t step) const;
};

}  // namespace resnet
