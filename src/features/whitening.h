#pragma once

#include "core/matrix.h"
#include "core/thread_pool.h"

namespace resnet {

/// Makes centred rows vary alike in all directions, and then of length 1. What a whole class has in common
/// then counts for little, so that only two pictures of the same thing have a high cosine.
void whiten(Matrix& rows, ThreadPool& pool);

}  // namespace resnet
