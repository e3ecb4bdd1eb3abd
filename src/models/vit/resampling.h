#pragma once

#include "resnet/scope.h"

/// Resizing a position embedding to another grid of patches, as PyTorch's `interpolate` does without
/// `align_corners`.
namespace resnet {

enum class Resampling { Bilinear, Bicubic, AntialiasedBicubic };

/// [to, from]: each new cell's weights for the old cells, along one axis.
Tensor resampling_matrix(Resampling resampling, int64_t from, int64_t to);

/// [H, W, C] to [height, width, C].
Value resample(const Scope& scope, Value grid, int64_t height, int64_t width, Resampling resampling);

}  // namespace resnet
