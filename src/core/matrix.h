#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace resnet {

/// Rows of floats on the host, for work that no graph does.
class Matrix {
 public:
  Matrix() = default;
  /// Zeros. Throws an Error about `what`, before allocating, if memory cannot hold them.
  Matrix(int64_t rows, int64_t columns, std::string_view what);

  int64_t rows() const { return rows_; }
  int64_t columns() const { return columns_; }
  std::span<float> operator[](int64_t row) { return std::span(values_).subspan(row * columns_, columns_); }
  std::span<const float> operator[](int64_t row) const {
    return std::span(values_).subspan(row * columns_, columns_);
  }
  /// Drops the rows after the first `rows`.
  void shorten(int64_t rows) { rows_ = rows; }

 private:
  int64_t rows_ = 0, columns_ = 0;
  std::vector<float> values_;
};

Matrix rows_of(const Matrix& matrix, const std::vector<int64_t>& rows);

/// `b` is at least as long as `a`.
float dot(std::span<const float> a, std::span<const float> b);

/// Summed in double, for a vector of any length.
double squared_length(std::span<const float> vector);

/// `to` += `factor` * `from`. The two may be one vector.
void add_scaled(std::span<float> to, float factor, std::span<const float> from);

/// Zeros stay zeros.
void scale_to_unit_length(std::span<float> vector);

/// Replaces `x` by the y for which `lower` y = x, in as many rows as `x` has.
void substitute_forward(const Matrix& lower, std::span<float> x);

/// Replaces the lower triangle of a positive definite matrix by the L for which L times its transpose is it.
void factor_by_cholesky(Matrix& matrix);

/// Subtracts the mean row from each.
void centre_rows(Matrix& matrix);

}  // namespace resnet
