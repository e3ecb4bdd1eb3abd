#pragma once

#include "data/sources/contents.h"
#include "io/progress.h"

namespace resnet {

/// Opens the data and decodes every image. To the problems found on opening it adds each image that cannot
/// be used, each that repeats another of a different class or split, and each class that validation lacks.
/// A problem is fatal if its file cannot be used. `progress` is in images. No `threads` means one for each
/// core.
Contents audit_data(const DataOptions& options, const Progress& progress, int threads = 0);

}  // namespace resnet
