#include "core/matrix.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/error.h"
#include "core/machine.h"

namespace resnet {
namespace {

constexpr size_t kLanes = 16;  // separate sums, which the compiler may keep in vector registers

}  // namespace

Matrix::Matrix(int64_t rows, int64_t columns, std::string_view what) : rows_(rows), columns_(columns) {
  const int64_t bytes = rows * columns * int64_t{sizeof(float)};
  if (const int64_t available = available_memory(); bytes > available) {
    fail("{} need {} of memory, and {} is available; use fewer images", what, format_bytes(bytes),
         format_bytes(available));
  }
  values_.resize(rows * columns);
}

Matrix rows_of(const Matrix& matrix, const std::vector<int64_t>& rows) {
  Matrix some(std::ssize(rows), matrix.columns(), "the features");
  for (int64_t row = 0; row < some.rows(); ++row) std::ranges::copy(matrix[rows[row]], some[row].begin());
  return some;
}

float dot(std::span<const float> a, std::span<const float> b) {
  std::array<float, kLanes> sums = {};
  size_t i = 0;
  for (; i + kLanes <= a.size(); i += kLanes) {
#pragma GCC unroll 16
    for (size_t lane = 0; lane < kLanes; ++lane) sums[lane] += a[i + lane] * b[i + lane];
  }
  float sum = std::accumulate(sums.begin(), sums.end(), 0.0F);
  for (; i < a.size(); ++i) sum += a[i] * b[i];
  return sum;
}

double squared_length(std::span<const float> vector) {
  constexpr size_t kPiece = 1024;
  double sum = 0;
  for (size_t first = 0; first < vector.size(); first += kPiece) {
    const std::span<const float> piece = vector.subspan(first, std::min(kPiece, vector.size() - first));
    sum += dot(piece, piece);
  }
  return sum;
}

void add_scaled(std::span<float> to, float factor, std::span<const float> from) {
  size_t i = 0;
  for (; i + kLanes <= to.size(); i += kLanes) {
    std::array<float, kLanes> sums = {};  // all are read before any is written, as a vector register would
#pragma GCC unroll 16
    for (size_t lane = 0; lane < kLanes; ++lane) sums[lane] = to[i + lane] + factor * from[i + lane];
#pragma GCC unroll 16
    for (size_t lane = 0; lane < kLanes; ++lane) to[i + lane] = sums[lane];
  }
  for (; i < to.size(); ++i) to[i] += factor * from[i];
}

void scale_to_unit_length(std::span<float> vector) {
  const float length = std::sqrt(dot(vector, vector));
  if (length == 0) return;
  for (float& value : vector) value /= length;
}

void substitute_forward(const Matrix& lower, std::span<float> x) {
  for (int64_t i = 0; i < std::ssize(x); ++i) x[i] = (x[i] - dot(x.first(i), lower[i])) / lower[i][i];
}

void factor_by_cholesky(Matrix& matrix) {
  for (int64_t i = 0; i < matrix.rows(); ++i) {
    const std::span<float> left = matrix[i].first(i);
    substitute_forward(matrix, left);
    matrix[i][i] = std::sqrt(matrix[i][i] - dot(left, left));
  }
}

void centre_rows(Matrix& matrix) {
  std::vector<double> mean(matrix.columns());
  for (int64_t row = 0; row < matrix.rows(); ++row) {
    for (size_t i = 0; i < mean.size(); ++i) mean[i] += matrix[row][i];
  }
  for (double& sum : mean) sum /= static_cast<double>(matrix.rows());
  for (int64_t row = 0; row < matrix.rows(); ++row) {
    for (size_t i = 0; i < mean.size(); ++i) matrix[row][i] -= static_cast<float>(mean[i]);
  }
}

}  // namespace resnet
