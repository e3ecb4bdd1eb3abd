#pragma once

#include "backends/cpu/kernels/conv/correlation.h"
#include "backends/cpu/simd/products/micro_kernels.h"

namespace resnet::cpu {

/// A Correlation's taps as the b of a Product: [block of filters][lane of depth][kBlock].
class PackedWeights {
 public:
  /// Adds the step that packs them.
  PackedWeights(Plan& plan, const Correlation& c, const MicroKernel& kernel);

  void declare(Step& step) const { step.reads.insert(step.reads.end(), {lanes_, accepted_}); }

  int64_t depth() const { return depth_; }
  /// Where the block of filters at `filter` begins.
  float* block(int64_t filter) const { return lanes_->data + filter * depth_; }
  /// The micro-kernel that they were packed for, or its twin if it does not accept these filters.
  const MicroKernel& kernel_for(Range filters) const;

 private:
  void pack(const Correlation& c, Range blocks, float* scratch) const;

  const MicroKernel* kernel_;
  int64_t depth_;  // in lanes
  Buffer* lanes_ = nullptr;
  Buffer* accepted_ = nullptr;  // for each block of filters
};

}  // namespace resnet::cpu
