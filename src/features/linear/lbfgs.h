#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/function_ref.h"

namespace resnet {

/// Returns its value at `x`, and fills in the gradient.
using SmoothFunction = FunctionRef<double(std::span<const float> x, std::span<float> gradient)>;

struct MinimizerOptions {
  /// No direction curves less than this, which is above 0. The gradient then bounds how far the minimum is.
  double least_curvature = 1;
  /// It stops once the value is surely within this share of the minimum, or float32 allows no further step.
  double tolerance = 1e-4;
  int64_t most_steps = 2000;
};

/// Moves `x` to the minimum of a convex function that is nowhere negative, by limited-memory BFGS (Nocedal
/// 1980). Returns false if it has run out of steps.
bool minimize(SmoothFunction function, std::vector<float>& x, const MinimizerOptions& options);

}  // namespace resnet
