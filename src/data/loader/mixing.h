#pragma once

#include "core/random.h"
#include "data/loader/batch.h"

namespace resnet {

/// Mixup (Zhang et al. 2018) blends two images, and CutMix (Yun et al. 2019) swaps a rectangle between them.
/// Each draws its share from a beta distribution of this parameter; 0 means off. With both, a pair gets
/// either.
struct Mixing {
  double mixup_alpha = 0, cutmix_alpha = 0;
  /// Examples are paired within runs of this many, first with last, so that no pair spans two devices.
  int64_t run = 1;

  bool enabled() const { return mixup_alpha > 0 || cutmix_alpha > 0; }
};

/// A pair depends only on `seed` and its position; `position` is that of the batch's first row.
void mix_batch(Batch& batch, const Mixing& mixing, uint64_t seed, int64_t position);

}  // namespace resnet
