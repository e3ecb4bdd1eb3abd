#pragma once

#include "backends/cpu/simd/activation.h"

// GELU and SiLU are x times a gate. That gate, and their slope, are functions f with f(x) = 1 - f(-x), so the
// tail f(-|x|) gives all of each.
namespace resnet::cpu {

/// A tail as a parabola for each piece of |x|. Piece i is centred on i / `pieces_in_unit`, and the last is
/// zero.
struct TailFit {
  static constexpr int kPieces = 32;
  float pieces_in_unit = 0;
  float coefficients[3][kPieces] = {};  ///< lowest first
};

/// For Gelu, GeluTanh or Silu. A gate is within 1e-4, and a slope within 3e-4.
const TailFit& tail_fit(Activation activation, bool of_slope);

}  // namespace resnet::cpu
