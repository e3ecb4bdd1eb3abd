#include "models/vit/resampling.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "resnet/ops.h"

namespace resnet {
namespace {

// PyTorch takes OpenCV's cubic, but Pillow's when it antialiases.
constexpr double kOpenCvSharpness = -0.75;
constexpr double kPillowSharpness = -0.5;

// The cubic convolution kernel, whose slope at a distance of 1 is `a`.
double cubic(double distance, double a) {
  const double d = std::abs(distance);
  if (d < 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
  return d < 2 ? a * (((d - 5) * d + 8) * d - 4) : 0;
}

double triangle(double distance) { return std::max(0.0, 1 - std::abs(distance)); }

/// Cells beyond an edge repeat the edge.
void interpolate(std::span<double> weights, double centre, Resampling resampling) {
  const auto nearest_below = static_cast<int64_t>(std::floor(centre));
  for (int64_t cell = nearest_below - 1; cell <= nearest_below + 2; ++cell) {
    const double distance = static_cast<double>(cell) - centre;
    weights[std::clamp<int64_t>(cell, 0, std::ssize(weights) - 1)] +=
        resampling == Resampling::Bilinear ? triangle(distance) : cubic(distance, kOpenCvSharpness);
  }
}

/// The filter widens when it shrinks, and cells beyond an edge are left out.
void antialias(std::span<double> weights, double centre, double step) {
  for (size_t cell = 0; cell < weights.size(); ++cell)
    weights[cell] = cubic((static_cast<double>(cell) - centre) / std::max(step, 1.0), kPillowSharpness);
  const double total = std::reduce(weights.begin(), weights.end());
  for (double& weight : weights) weight /= total;
}

/// [A, B, C] to [B, size, C]. The swap brings the other axis to the front for its turn.
Value resample_and_swap(const Scope& scope, Value grid, int64_t size, Resampling resampling) {
  const Shape shape = grid.shape();
  const Value matrix = scope.constant(resampling_matrix(resampling, shape[0], size));
  const Value resampled = matmul(matrix, reshape(grid, {shape[0], shape[1] * shape[2]}));
  return transpose(reshape(resampled, {size, shape[1], shape[2]}), {1, 0, 2});
}

}  // namespace

Tensor resampling_matrix(Resampling resampling, int64_t from, int64_t to) {
  const double step = static_cast<double>(from) / static_cast<double>(to);
  std::vector<double> matrix(to * from);
  for (int64_t row = 0; row < to; ++row) {
    const std::span<double> weights = std::span(matrix).subspan(row * from, from);
    const double centre = (static_cast<double>(row) + 0.5) * step - 0.5;
    if (resampling == Resampling::AntialiasedBicubic) {
      antialias(weights, centre, step);
    } else {
      interpolate(weights, centre, resampling);
    }
  }
  return {DType::F32, {to, from}, matrix};
}

Value resample(const Scope& scope, Value grid, int64_t height, int64_t width, Resampling resampling) {
  if (grid.shape()[0] == height && grid.shape()[1] == width) return grid;
  return resample_and_swap(scope, resample_and_swap(scope, grid, height, resampling), width, resampling);
}

}  // namespace resnet
