#include "backends/cpu/kernels/layers/matrices.h"

#include <algorithm>

#include "backends/cpu/simd/runs.h"
#include "backends/cpu/simd/transpose.h"

namespace resnet::cpu {
namespace {

Matrix stacked(const Buffer* stack, int64_t index, int64_t rows, int64_t columns, bool transposed) {
  const Pointer data = stack->at(index * rows * columns);
  return transposed ? Matrix{data, rows, columns, 1, rows} : Matrix{data, rows, columns, columns, 1};
}

}  // namespace

Matrix Multiplier::in_lanes(const Matrix& a) const {
  const Element operand = kernel_.operand;
  const int64_t values = values_in_lane(operand);
  const int64_t depth = kernel_.lanes(a.columns);
  if (a.is_transposed()) {
    if (operand == Element::F32) return a;
    const int64_t stride = spare_stride(a.rows);
    pack_lanes(operand, a.data.as<float>(), a.column_stride, a.columns, a.rows, spare_, stride);
    return {spare_, a.rows, depth, 1, stride};
  }
  const bool fills_its_lanes = a.columns % values == 0;
  if (a.data.element() == operand && fills_its_lanes && a.row_stride % values == 0)
    return {a.data.as<float>(), a.rows, depth, a.row_stride / values};
  const int64_t stride = spare_stride(depth);
  const Pointer rows = {operand, spare_};
  copy_runs(a.data, a.row_stride, a.rows, a.columns, rows, stride * values);
  if (!fills_its_lanes) zero_bf16_column(rows + a.columns, stride * values, a.rows);
  return {spare_, a.rows, depth, stride};
}

PackedMatrix Multiplier::pack(const Matrix& matrix, float* to) const {
  const PackedMatrix packed = {to, ceil_div(matrix.columns, kBlock),
                               PackedMatrix::block_stride_for(matrix.rows)};
  if (matrix.is_transposed()) {
    const Matrix runs = in_lanes(matrix.transposed());
    for (int64_t first = 0; first < runs.rows; first += kBlock, to += packed.block_stride) {
      interleave_runs(runs.data.as<float>() + first * runs.row_stride, runs.row_stride,
                      std::min(kBlock, runs.rows - first), runs.columns, to);
    }
    return packed;
  }
  for (int64_t first = 0; first < matrix.columns; first += kBlock, to += packed.block_stride) {
    copy_runs(matrix.data + first, matrix.row_stride, matrix.rows, kBlock, to, kBlock);
    pack_lanes(kernel_.operand, to, kBlock, matrix.rows, kBlock, to, kBlock);
  }
  return packed;
}

void Multiplier::multiply(const Matrix& a, const PackedMatrix& b, float* c, int64_t c_stride,
                          bool accumulate) {
  const Matrix lanes = in_lanes(a);
  kernel_.multiply({.rows = lanes.rows,
                    .depth = lanes.columns,
                    .blocks = b.blocks,
                    .a = lanes.data.as<float>(),
                    .a_row = lanes.row_stride,
                    .a_depth = lanes.column_stride,
                    .b = b.data,
                    .b_block = b.block_stride,
                    .c = c,
                    .c_row = c_stride,
                    .accumulate = accumulate},
                   lookahead);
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
    Multiplier multiplier(micro_kernel(Element::F32), nullptr);
    for (int64_t i = own.begin; i < own.end; ++i) {
      const Matrix left = stacked(a, i, s.rows, s.depth, s.transpose_a);
      const PackedMatrix right = multiplier.pack(stacked(b, i, s.depth, s.columns, s.transpose_b), scratch);
      for (int64_t row = 0; row < s.rows; row += kStripRows) {
        const Range strip = {row, std::min(row + kStripRows, s.rows)};
        multiplier.multiply(left.some_rows(strip), right, sums, stride, false);
        store_runs(sums, stride, strip.size(), s.columns, c->at((i * s.rows + row) * s.columns), s.columns);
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
