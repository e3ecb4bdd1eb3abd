#include "backends/cpu/simd/tail_fit.h"

#include <cmath>
#include <numbers>

namespace resnet::cpu {
namespace {

// From these on, the tails count as zero.
constexpr double kGeluLimit = 5.5;
constexpr double kSiluLimit = 14;

double gelu_gate(double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }
double gelu_slope(double x) {
  return gelu_gate(x) + x * std::exp(-x * x / 2) / std::sqrt(2 * std::numbers::pi);
}
double silu_gate(double x) { return 1 / (1 + std::exp(-x)); }
double silu_slope(double x) { return silu_gate(x) * (1 + x * silu_gate(-x)); }
double gelu_tanh_gate(double x) { return silu_gate(x * (kGeluTanhLinear + kGeluTanhCubic * x * x)); }
double gelu_tanh_slope(double x) {
  return gelu_tanh_gate(x) * (1 + x * gelu_tanh_gate(-x) * (kGeluTanhLinear + 3 * kGeluTanhCubic * x * x));
}

// Each parabola goes through its piece's three Chebyshev nodes.
TailFit fitted(double (*function)(double), double limit) {
  TailFit fit = {.pieces_in_unit = static_cast<float>((TailFit::kPieces - 1) / limit)};
  const double width = 1.0 / fit.pieces_in_unit;
  const double reach = width * std::numbers::sqrt3 / 4;
  for (int piece = 0; piece + 1 < TailFit::kPieces; ++piece) {
    const double centre = piece * width;
    const double before = function(reach - centre);
    const double value = function(-centre);
    const double after = function(-centre - reach);
    const double slope = (after - before) / (2 * reach);
    const double curve = (after - 2 * value + before) / (2 * reach * reach);
    fit.coefficients[0][piece] = static_cast<float>(value - slope * centre + curve * centre * centre);
    fit.coefficients[1][piece] = static_cast<float>(slope - 2 * curve * centre);
    fit.coefficients[2][piece] = static_cast<float>(curve);
  }
  return fit;
}

}  // namespace

const TailFit& tail_fit(Activation activation, bool of_slope) {
  static const TailFit gelu[] = {fitted(gelu_gate, kGeluLimit), fitted(gelu_slope, kGeluLimit)};
  static const TailFit silu[] = {fitted(silu_gate, kSiluLimit), fitted(silu_slope, kSiluLimit)};
  static const TailFit gelu_tanh[] = {fitted(gelu_tanh_gate, kGeluLimit),
                                      fitted(gelu_tanh_slope, kGeluLimit)};
  const int index = of_slope ? 1 : 0;
  if (activation == Activation::Gelu) return gelu[index];
  return activation == Activation::GeluTanh ? gelu_tanh[index] : silu[index];
}

}  // namespace resnet::cpu
