#pragma once

#include "core/thread_pool.h"
#include "graph/backend.h"

namespace resnet::cpu {

/// The best of a few short runs of pure multiply-adds, and of pure reading from memory. Takes under a second.
DevicePeaks measure_peaks(ThreadPool& pool);

}  // namespace resnet::cpu
