#pragma once

#include "backends/cpu/simd/product.h"

// Products of small matrices that lie within larger tensors.
namespace resnet::cpu {

/// Element (i, j) is at `data + i * row_stride + j * column_stride`. One of the strides is 1.
struct Matrix {
  const float* data = nullptr;
  int64_t rows = 0, columns = 0;
  int64_t row_stride = 0, column_stride = 1;

  Matrix transposed() const { return {data, columns, rows, column_stride, row_stride}; }
  Matrix some_rows(Range range) const {
    return {data + range.begin * row_stride, range.size(), columns, row_stride, column_stride};
  }
};

/// The right side of a product, as [block of columns][row][kBlock].
struct PackedMatrix {
  const float* data = nullptr;
  int64_t blocks = 0, block_stride = 0;

  static int64_t block_stride_for(int64_t rows) { return skewed_stride(rows * kBlock); }
  static int64_t size_for(int64_t rows, int64_t columns) {
    return ceil_div(columns, kBlock) * block_stride_for(rows);
  }
};

PackedMatrix pack(const Matrix& matrix, float* to);

/// c = a b, or c += a b. The rows of c take whole blocks.
void multiply(const Matrix& a, const PackedMatrix& b, float* c, int64_t c_stride, bool accumulate,
              Lookahead& lookahead);

/// Copies exactly the elements of a matrix whose columns are neighbours.
void store_matrix(const Matrix& from, float* to, int64_t to_stride);

/// Stacks of matrices: [count, rows, depth] by [count, depth, columns], after transposing the sides named.
struct ProductStack {
  int64_t count = 0, rows = 0, depth = 0, columns = 0;
  bool transpose_a = false, transpose_b = false;
};
void add_product_stack(Plan& plan, const ProductStack& stack, Buffer* a, Buffer* b, Buffer* c);

}  // namespace resnet::cpu
