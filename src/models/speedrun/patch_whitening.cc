#include "models/speedrun/patch_whitening.h"

#include <algorithm>
#include <cmath>

namespace resnet {
namespace {

constexpr int64_t kPatchSide = 2;

using Square = std::vector<std::vector<double>>;

/// The mean of each patch times its transpose. A patch's values are in the order of a kernel's.
Square patch_moments(const StartingData& data) {
  const int64_t height = data.image[0], width = data.image[1], channels = data.image[2];
  const int64_t run = kPatchSide * channels, size = kPatchSide * run;
  Square sums(size, std::vector<double>(size));
  std::vector<double> patch(size);
  double count = 0;
  const auto add_patch = [&](const float* corner) {
    for (int64_t row = 0; row < kPatchSide; ++row)
      std::copy_n(corner + row * width * channels, run, &patch[row * run]);
    for (int64_t i = 0; i < size; ++i) {
      for (int64_t j = 0; j <= i; ++j) sums[i][j] += patch[i] * patch[j];
    }
    ++count;
  };
  data.for_each_image([&](std::span<const float> image) {
    for (int64_t y = 0; y + kPatchSide <= height; ++y) {
      for (int64_t x = 0; x + kPatchSide <= width; ++x) add_patch(&image[(y * width + x) * channels]);
    }
  });
  for (int64_t i = 0; i < size; ++i) {
    for (int64_t j = 0; j <= i; ++j) sums[j][i] = sums[i][j] /= std::max(count, 1.0);
  }
  return sums;
}

void rotate_columns(Square& matrix, size_t p, size_t q, double angle) {
  const double c = std::cos(angle), s = std::sin(angle);
  for (std::vector<double>& row : matrix) {
    const double first = row[p], second = row[q];
    row[p] = c * first - s * second;
    row[q] = s * first + c * second;
  }
}

Square transposed(const Square& matrix) {
  Square result = matrix;
  for (size_t i = 0; i < matrix.size(); ++i) {
    for (size_t j = 0; j < matrix.size(); ++j) result[i][j] = matrix[j][i];
  }
  return result;
}

/// Jacobi's method. It leaves the eigenvalues on the diagonal, and returns the eigenvectors as columns.
Square diagonalize(Square& symmetric) {
  constexpr int kSweeps = 12;  // each squares the error
  const size_t size = symmetric.size();
  Square vectors(size, std::vector<double>(size));
  for (size_t i = 0; i < size; ++i) vectors[i][i] = 1;
  for (int sweep = 0; sweep < kSweeps; ++sweep) {
    for (size_t q = 1; q < size; ++q) {
      for (size_t p = 0; p < q; ++p) {
        if (symmetric[p][q] == 0) continue;
        const double angle = std::atan(2 * symmetric[p][q] / (symmetric[q][q] - symmetric[p][p])) / 2;
        rotate_columns(symmetric, p, q, angle);
        symmetric = transposed(symmetric);
        rotate_columns(symmetric, p, q, angle);
        rotate_columns(vectors, p, q, angle);
      }
    }
  }
  return vectors;
}

}  // namespace

Shape whitening_shape(int64_t channels) {
  return {kPatchSide, kPatchSide, channels, 2 * kPatchSide * kPatchSide * channels};
}

Tensor whitening_kernel(const StartingData& data) {
  // Keeps the faintest directions, which are mostly noise, from being magnified without limit.
  constexpr double kEpsilon = 5e-4;
  Square moments = patch_moments(data);
  const Square vectors = diagonalize(moments);
  const size_t size = moments.size();
  Tensor kernel(DType::F32, whitening_shape(data.image[2]));
  const std::span<float> values = kernel.values<float>();
  for (size_t row = 0; row < size; ++row) {
    for (size_t filter = 0; filter < size; ++filter) {
      const auto weight =
          static_cast<float>(vectors[row][filter] / std::sqrt(moments[filter][filter] + kEpsilon));
      values[row * 2 * size + filter] = weight;
      values[row * 2 * size + size + filter] = -weight;
    }
  }
  return kernel;
}

}  // namespace resnet
