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
    /// These two change once an epoch. timm's rises from 0.0001, and then joins half a cosine that began with
    /// the run and ends at 0.000001. torchvision's rises from a hundredth of `peak`, and then falls to 0.
    TimmCosine,
    TorchvisionCosine,
  };
  Kind kind = Kind::Constant;
  double peak = 0;
  double warmup_steps = 0;  ///< need not be whole
  int64_t total_steps = 1;
  std::vector<int64_t> drops;  ///< each is the first step at a lower rate
  double steps_per_stair = 1;  ///< the epoch of a kind that `goes_by_epochs`

  bool goes_by_epochs() const { return kind == Kind::TimmCosine || kind == Kind::TorchvisionCosine; }

  /// `step` counts from 0.
  double rate(int64_t step) const;
};

}  // namespace resnet
