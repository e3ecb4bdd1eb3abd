#pragma once

#include <cstdint>

#include "backends/cpu/element.h"

// The vector loops of layer norm and softmax. Each may read up to a block past the end of its inputs.
namespace resnet::cpu {

/// Consecutive rows of an activation.
struct NormRows {
  const float* x = nullptr;
  int64_t count = 0, channels = 0;
  float epsilon = 0;
};

/// Writes exactly the rows' elements.
void normalize_rows(const NormRows& rows, const float* gamma, const float* beta, Pointer y);

/// Writes whole blocks.
void input_gradient_of_rows(const NormRows& rows, const float* dy, const float* gamma, float* dx,
                            int64_t dx_stride);

/// Adds to whole blocks of `dgamma`.
void add_gamma_gradient_of_rows(const NormRows& rows, const float* dy, float* dgamma);

/// A matrix whose columns come in whole blocks.
struct Columns {
  float* data = nullptr;
  int64_t rows = 0, blocks = 0, stride = 0;
};

/// Replaces each column by the softmax of `scale` times it.
void softmax_columns(const Columns& scores, float scale);

/// Turns the gradient by that result, which is `weights`, into the gradient by its input. Both have one
/// layout.
void softmax_gradient_columns(const Columns& gradient, const float* weights, float scale);

}  // namespace resnet::cpu
