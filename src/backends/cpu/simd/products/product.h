#pragma once

#include <algorithm>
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

  /// `runs` runs of `count` values, each `stride` after the one before.
  void add(Pointer from, int64_t count, int64_t runs = 1, int64_t stride = 0) {
    const int64_t size = bytes_of(from.element());
    const int64_t lines = ceil_div(count * size, kBlockBytes);
    if (runs == 1) return add_lines(from.as<std::byte>(), lines, kBlockBytes);
    for (int64_t line = 0; line < lines; ++line)
      add_lines(from.as<std::byte>() + line * kBlockBytes, runs, stride * size);
  }

  void add(const Buffer* buffer, int64_t row_size, Rows rows, Range channels) {
    if (buffer == nullptr) return;
    const Pointer first = buffer->at(rows.first * row_size + channels.begin);
    if (rows.step == 1 && channels.size() == row_size) return add(first, rows.count * row_size);
    add(first, channels.size(), rows.count, rows.step * row_size);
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

  /// Spreads the lines over products that come to this many multiply-adds of lanes.
  void spread_over(int64_t multiply_adds) {
    lines_[count_] = this;
    position = 0;
    per_multiply_add = static_cast<double>(count_ << kFractionBits) / static_cast<double>(multiply_adds + 1);
  }

  /// Fetches the lines that fall to so many multiply-adds, all at once.
  void fetch_for(int64_t multiply_adds) {
    const int64_t first = position >> kFractionBits;
    position = std::min(
        end(), position + static_cast<int64_t>(per_multiply_add * static_cast<double>(multiply_adds)));
    for (int64_t line = first; line < position >> kFractionBits; ++line)
      __builtin_prefetch(lines_[line], 0, 2);
  }

  // For a micro-kernel: a fixed-point place in the list, whose last entry is harmless to fetch again and
  // again.
  static constexpr int kFractionBits = 16;
  const void* const* lines() const { return lines_; }
  int64_t end() const { return count_ << kFractionBits; }
  int64_t position = 0;
  double per_multiply_add = 0;

 private:
  void add_lines(const std::byte* first, int64_t count, int64_t step) {
    count = std::min(count, kCapacity - count_);
    const void** to = lines_ + count_;
    for (int64_t i = 0; i < count; ++i, first += step) to[i] = first;
    count_ += count;
  }

  static constexpr int64_t kCapacity = 6144;
  int64_t count_ = 0;
  const void* lines_[kCapacity + 1];
};

/// c = a b, or c += a b. The columns of b and c come in whole blocks.
/// Everything is counted in lanes of four bytes, and typed as floats. A lane of a or b holds values that are
/// neighbours in depth: one float, two of 16 bits, or four bytes. A lane of c is a float, or for integers an
/// int32_t. Integers' a is not transposed.
struct Product {
  int64_t rows = 0, depth = 0, blocks = 0;

  const float* a = nullptr;  ///< element (i, k) is a[i * a_row + k * a_depth]
  int64_t a_row = 0, a_depth = 1;
  const float* b = nullptr;  ///< block j of row k is at b + j * b_block + k * kBlock
  int64_t b_block = 0;
  float* c = nullptr;  ///< row-major
  int64_t c_row = 0;
  bool accumulate = false;
  /// For integers, if given: c becomes the floats (sum + start) * scale, with one of each for each column.
  const int32_t* starts = nullptr;
  const float* scales = nullptr;

  /// Does this many products of one shape, with each operand moved on by its step between them.
  /// One ends before the next begins, so its c may lie where an earlier one's a did.
  int64_t repeats = 1, a_step = 0, b_step = 0, c_step = 0;

  /// One of those.
  Product repeat(int64_t index) const {
    Product one = *this;
    one.repeats = 1;
    one.a += index * a_step;
    one.b += index * b_step;
    one.c += index * c_step;
    return one;
  }
};

}  // namespace resnet::cpu
