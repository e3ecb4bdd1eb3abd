#pragma once

#include <string>

#include "core/thread_pool.h"
#include "data/dataset.h"

namespace resnet {

struct MirrorVerdict {
  /// False also where the trial cannot tell.
  bool keeps_classes = false;
  /// Why, as a clause for people.
  std::string finding;
};

/// Whether a training image's mirror image is of the same classes. It depends on the data and the seed alone,
/// and takes a second or so however much data there is.
MirrorVerdict try_mirroring(const Dataset& data, const PixelRules& rules, uint64_t seed, ThreadPool& pool);

}  // namespace resnet
