#pragma once

#include <vector>

#include "core/thread_pool.h"
#include "data/split.h"

namespace resnet {

/// Some images of a split, squashed to one small shape.
struct ThumbnailSample {
  DataSplit split;  ///< their targets and keys
  std::vector<Image> thumbnails;
};

/// As many images of each class as bounded work allows: at most about 2,000 in all, fewer if they are large,
/// and of remote data only from its start. It is empty if that leaves too few of each class. Those that
/// cannot be read are left for the loader to report.
ThumbnailSample sample_thumbnails(const DataSplit& split, int64_t classes, const ImageShape& shape,
                                  const PixelRules& rules, uint64_t seed, ThreadPool& pool);

}  // namespace resnet
