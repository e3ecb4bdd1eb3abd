#pragma once

#include "core/matrix.h"
#include "core/thread_pool.h"
#include "resnet/tensor.h"

namespace resnet {

/// The fewest images that a prototype stands for, unless there are fewer in all.
inline constexpr int64_t kImagesPerPrototype = 10;

/// The mean directions of groups of similar rows, as F32 [groups, columns]. They show where the images lie,
/// but none matches one image, so they may be handed to others. The rows are of length 1, and copies count
/// once.
Tensor prototypes_of(const Matrix& directions, ThreadPool& pool);

}  // namespace resnet
