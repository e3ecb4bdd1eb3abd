#pragma once

#include "backends/cpu/plan.h"
#include "backends/cpu/simd/activation.h"

// Kernels see an activation as rows of channels, one row a pixel. They read it through a Source and write it
// through a Sink, which is how batch norm, activations and residual sums happen while the rows are in cache.
// Both compute in floats, whatever Element their buffers hold.
namespace resnet::cpu {

/// A tensor that is computed as it is read, and never stored.
struct Source {
  enum class Kind {
    Plain,       ///< x
    Affine,      ///< x * scale + shift: batch norm
    AffineRelu,  ///< the same, then ReLU
    NormGrad,    ///< x * scale + shift + other * other_scale: batch norm's gradient
    /// activation(x * scale + shift) * gate + offset, where any part may be missing. Only `load_rows` reads
    /// it.
    Activated,
    /// Affine, where x holds bytes.
    Quantized,
  };
  Kind kind = Kind::Plain;
  int64_t channels = 0;
  Buffer* x = nullptr;
  Buffer* other = nullptr;  ///< of x's Element
  /// Scale, shift and other_scale, each padded to whole blocks.
  Buffer* coefficients = nullptr;

  Activation activation = Activation::None;
  /// Both are [images, channels], and an offset comes only with a gate.
  Buffer* gate = nullptr;
  Buffer* offset = nullptr;
  int64_t image_rows = 0;

  explicit operator bool() const { return x != nullptr; }
};

/// What happens to a kernel's results, in the order of these members.
struct Sink {
  enum class Sums {
    None,
    Total,     ///< of out
    Moments,   ///< of out - pivot and its square, where the pivot is a first value that keeps them small
    NormGrad,  ///< of out, and of out * (normalised - mean)
  };
  int64_t channels = 0;
  Buffer* bias = nullptr;
  Source addend;  ///< Plain or Affine, or Quantized if there is no mask
  Activation activation = Activation::None;
  /// If Plain or AffineRelu, results stay where it is positive. If Activated, with no gate, they are
  /// multiplied by its activation's slope. A Sink has a mask or an activation, not both.
  Source mask;
  /// If given, `out` holds bytes: the levels nearest to result * factor + zero point. This has those two,
  /// each padded to whole blocks. It comes with no mask and no sums.
  Buffer* quantization = nullptr;
  Buffer* out = nullptr;

  Sums sums = Sums::None;
  Buffer* normalised = nullptr;
  Buffer* mean = nullptr;
  /// For each of `parts` runs of rows: count, pivot and two sums, each padded to whole blocks.
  Buffer* partials = nullptr;
  int64_t parts = 0;

  enum Partial { kCount, kPivot, kFirstSum, kSecondSum, kPartials };
  float* partial(int64_t part, Partial which) const {
    return partials->data + (part * kPartials + which) * whole_blocks(channels);
  }
};

/// Rows first, first + step, ...
struct Rows {
  int64_t first = 0, count = 0, step = 1;
};

/// Computes some channels of some rows into scratch memory, in whole blocks: up to a cache line past the last
/// channel gets junk. Block b of row r goes to `to + r * row_stride + b * block_stride`. That is F32 or BF16,
/// or the Element of a Plain source.
void load_rows(const Source& source, Rows rows, Range channels, Pointer to, int64_t row_stride,
               int64_t block_stride = kBlock);

/// Passes results through `sink`. `from` holds the first of `channels`. A block is summed with its last
/// channel, so if calls share one, they must come in order and from one task.
void finish_rows(const Sink& sink, int64_t part, Rows rows, Range channels, const float* from,
                 int64_t from_stride);

/// The last stage of `finish_rows` alone, over what `sink.out` already holds, from a block's start.
void sum_rows(const Sink& sink, int64_t part, Rows rows, Range channels);

}  // namespace resnet::cpu
