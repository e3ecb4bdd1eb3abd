#pragma once

#include "backends/cpu/simd/products/micro_kernels.h"

// Products of small matrices that lie within larger tensors.
namespace resnet::cpu {

/// Element (i, j) is at `data + i * row_stride + j * column_stride`. One of the strides is 1.
struct Matrix {
  Pointer data;
  int64_t rows = 0, columns = 0;
  int64_t row_stride = 0, column_stride = 1;

  bool is_transposed() const { return column_stride != 1; }
  Matrix transposed() const { return {data, columns, rows, column_stride, row_stride}; }
  Matrix some_rows(Range range) const {
    return {data + range.begin * row_stride, range.size(), columns, row_stride, column_stride};
  }
};

/// The right side of a product, as [block of columns][lane of rows][kBlock].
struct PackedMatrix {
  const float* data = nullptr;
  int64_t blocks = 0, block_stride = 0;

  static int64_t block_stride_for(int64_t rows) { return skewed_stride(rows * kBlock); }
  static int64_t size_for(int64_t rows, int64_t columns) {
    return ceil_div(columns, kBlock) * block_stride_for(rows);
  }
};

/// Multiplies matrices of F32 or BF16 with one micro-kernel, and converts those that it cannot take as they
/// are.
class Multiplier {
 public:
  /// `spare` is scratch memory for converting; it may be null if all is F32.
  Multiplier(const MicroKernel& kernel, float* spare) : kernel_(kernel), spare_(spare) {
    lookahead.spread_over(0);
  }
  /// The floats of `spare`, for matrices that lie in memory as at most so many runs of that length.
  static int64_t spare_for(int64_t runs, int64_t length) { return runs * spare_stride(length); }

  PackedMatrix pack(const Matrix& matrix, float* to) const;
  /// c = a b, or c += a b. The rows of c take whole blocks. A transposed `a` must be F32.
  void multiply(const Matrix& a, const PackedMatrix& b, float* c, int64_t c_stride, bool accumulate);

  Lookahead lookahead;

 private:
  static int64_t spare_stride(int64_t length) { return skewed_stride(length + kBlock); }
  /// The left side of a product, with its columns and strides counted in lanes.
  Matrix in_lanes(const Matrix& a) const;

  const MicroKernel& kernel_;
  float* spare_;
};

/// Stacks of matrices: [count, rows, depth] by [count, depth, columns], after transposing the sides named.
struct ProductStack {
  int64_t count = 0, rows = 0, depth = 0, columns = 0;
  bool transpose_a = false, transpose_b = false;
};
void add_product_stack(Plan& plan, const ProductStack& stack, Buffer* a, Buffer* b, Buffer* c);

}  // namespace resnet::cpu
