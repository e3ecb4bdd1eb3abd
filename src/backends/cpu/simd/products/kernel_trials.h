#pragma once

#include <map>
#include <mutex>

#include "backends/cpu/simd/products/micro_kernels.h"

namespace resnet::cpu {

/// Compares each untried micro-kernel with its portable twin, once. Safe from any thread.
class KernelTrials {
 public:
  /// Posts a notice the first time that it says no.
  bool allow(const MicroKernel& kernel, const MicroKernel& twin);

 private:
  std::mutex mutex_;
  std::map<const MicroKernel*, bool> verdicts_;
};

}  // namespace resnet::cpu
