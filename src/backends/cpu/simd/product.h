#pragma once

#include <cstdint>

#include "backends/cpu/simd/rows.h"

namespace resnet::cpu {

/// Rows of a register tile on most targets. Work is cut at multiples of it.
inline constexpr int64_t kTileRows = 6;

/// Cache lines that the next piece of work will touch. Products fetch them a few at a time between their
/// multiplications, so that memory is read while the arithmetic units are busy.
class Lookahead {
 public:
  /// Forgets all lines.
  void clear() { count_ = 0; }

  void add(const float* from, int64_t floats) {
    const int64_t lines = std::min(ceil_div(floats, kBlock), kCapacity - count_);
    for (int64_t i = 0; i < lines; ++i) lines_[count_ + i] = from + i * kBlock;
    count_ += lines;
  }

  void add(const Buffer* buffer, int64_t row_size, Rows rows, Range channels) {
    if (buffer == nullptr || buffer->element_bits != kFloatBits) return;
    const float* first = buffer->data + rows.first * row_size + channels.begin;
    if (rows.step == 1 && channels.size() == row_size) return add(first, rows.count * row_size);
    for (int64_t r = 0; r < rows.count; ++r) add(first + r * rows.step * row_size, channels.size());
  }

  void add(const Source& source, Rows rows, Range channels) {
    add(source.x, source.channels, rows, channels);
    add(source.other, source.channels, rows, channels);
  }

  void add(const Sink& sink, Rows rows, Range channels) {
    add(sink.out, sink.channels, rows, channels);
    if (sink.addend && sink.addend.x->data != sink.out->data) add(sink.addend, rows, channels);
    add(sink.mask, rows, channels);
    if (sink.normalised != sink.mask.x) add(sink.normalised, sink.channels, rows, channels);
  }

  /// Spreads the lines over products that come to this many multiply-adds.
  void spread_over(int64_t multiply_adds) {
    lines_[count_] = reinterpret_cast<const float*>(this);
    position = 0;
    per_multiply_add = static_cast<double>(count_ << kFractionBits) / static_cast<double>(multiply_adds + 1);
  }

  // For `multiply`: a fixed-point place in the list, whose last entry is harmless to fetch again and again.
  static constexpr int kFractionBits = 16;
  const float* const* lines() const { return lines_; }
  int64_t end() const { return count_ << kFractionBits; }
  int64_t position = 0;
  double per_multiply_add = 0;

 private:
  static constexpr int64_t kCapacity = 6144;
  int64_t count_ = 0;
  const float* lines_[kCapacity + 1];
};

/// c = a b, or c += a b. The columns of b and c come in whole blocks.
struct Product {
  int64_t rows = 0, depth = 0, blocks = 0;

  const float* a = nullptr;  ///< element (i, k) is a[i * a_row + k * a_depth]
  int64_t a_row = 0, a_depth = 1;
  const float* b = nullptr;  ///< block j of row k is at b + j * b_block + k * kBlock
  int64_t b_block = 0;
  float* c = nullptr;  ///< row-major
  int64_t c_row = 0;
  bool accumulate = false;

  /// Does this many products of one shape, with each operand moved on by its step between them.
  /// One ends before the next begins, so its c may lie where an earlier one's a did.
  int64_t repeats = 1, a_step = 0, b_step = 0, c_step = 0;
};

void multiply(const Product& product, Lookahead& lookahead);

/// Runs nothing but independent multiply-adds on one thread, and returns how many operations that was.
double run_peak_arithmetic(int64_t rounds);

}  // namespace resnet::cpu
