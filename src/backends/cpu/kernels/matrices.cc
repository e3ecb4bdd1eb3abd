#include "backends/cpu/kernels/matrices.h"

#include <algorithm>

#include "backends/cpu/simd/transpose.h"

namespace resnet::cpu {
namespace {

Matrix stacked(const Buffer* stack, int64_t index, int64_t rows, int64_t columns, bool transposed) {
  const float* data = stack->data + index * rows * columns;
  return transposed ? Matrix{data, rows, columns, 1, rows} : Matrix{data, rows, columns, columns, 1};
}

}  // namespace

PackedMatrix pack(const Matrix& matrix, float* to) {
  const PackedMatrix packed = {to, ceil_div(matrix.columns, kBlock),
                               PackedMatrix::block_stride_for(matrix.rows)};
  for (int64_t first = 0; first < matrix.columns; first += kBlock, to += packed.block_stride) {
    const float* from = matrix.data + first * matrix.column_stride;
    if (matrix.column_stride == 1) {
      copy_runs(from, matrix.row_stride, matrix.rows, kBlock, to, kBlock);
    } else {
      interleave_runs(from, matrix.column_stride, std::min(kBlock, matrix.columns - first), matrix.rows, to);
    }
  }
  return packed;
}

void multiply(const Matrix& a, const PackedMatrix& b, float* c, int64_t c_stride, bool accumulate,
              Lookahead& lookahead) {
  multiply({.rows = a.rows,
            .depth = a.columns,
            .blocks = b.blocks,
            .a = a.data,
            .a_row = a.row_stride,
            .a_depth = a.column_stride,
            .b = b.data,
            .b_block = b.block_stride,
            .c = c,
            .c_row = c_stride,
            .accumulate = accumulate},
           lookahead);
}

void store_matrix(const Matrix& from, float* to, int64_t to_stride) {
  if (from.columns % kBlock == 0)
    return copy_runs(from.data, from.row_stride, from.rows, from.columns, to, to_stride);
  for (int64_t row = 0; row < from.rows; ++row)
    std::copy_n(from.data + row * from.row_stride, from.columns, to + row * to_stride);
}

// A task takes a run of the stack. It packs each b, and multiplies it by strips of a.
void add_product_stack(Plan& plan, const ProductStack& s, Buffer* a, Buffer* b, Buffer* c) {
  constexpr int64_t kStripRows = 8 * kTileRows;
  const int64_t packed_size = PackedMatrix::size_for(s.depth, s.columns);
  const int64_t stride = skewed_stride(s.columns);
  const int64_t tasks = plan.tasks_for(s.count, ceil_div(kLeastTaskElements, s.rows * s.columns));
  const auto run = [=](int64_t task, float* scratch) {
    const Range own = Range{0, s.count}.piece(task, tasks);
    float* sums = scratch + packed_size;
    Lookahead nothing;
    nothing.spread_over(0);
    for (int64_t i = own.begin; i < own.end; ++i) {
      const Matrix left = stacked(a, i, s.rows, s.depth, s.transpose_a);
      const PackedMatrix right = pack(stacked(b, i, s.depth, s.columns, s.transpose_b), scratch);
      for (int64_t row = 0; row < s.rows; row += kStripRows) {
        const Range strip = {row, std::min(row + kStripRows, s.rows)};
        multiply(left.some_rows(strip), right, sums, stride, false, nothing);
        store_matrix({sums, strip.size(), s.columns, stride}, c->data + (i * s.rows + row) * s.columns,
                     s.columns);
      }
    }
  };
  plan.add({.kernel = "stack of products",
            .reads = {a, b},
            .writes = {c},
            .tasks = tasks,
            .scratch = packed_size + kStripRows * stride,
            .flops = 2 * static_cast<double>(c->size) * static_cast<double>(s.depth),
            .run = run});
}

}  // namespace resnet::cpu
