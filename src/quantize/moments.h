#pragma once

#include <vector>

#include "core/matrix.h"
#include "core/random.h"
#include "core/thread_pool.h"
#include "quantize/layers.h"

namespace resnet {

/// Some of a filter's inputs, and the sums of their products over a sample of patches.
struct MomentBlock {
  std::vector<int64_t> inputs;  ///< each is tap * channels + channel
  Matrix sums;                  ///< the lower triangle
};

/// The second moments of a layer's patches, within blocks that hold all the taps of some channels.
class PatchMoments {
 public:
  explicit PatchMoments(const QuantizableLayer& layer);

  /// Takes `count` random patches of one image's activation.
  void add(const Tensor& activation, int64_t count, ThreadPool& pool);
  std::vector<MomentBlock> finish(ThreadPool& pool) &&;

 private:
  void take_patch(std::span<const float> image, int64_t y, int64_t x);
  void add_waiting(ThreadPool& pool);

  QuantizableLayer layer_;
  Random random_;
  std::vector<MomentBlock> blocks_;
  Matrix waiting_;  // a column for each patch
  int64_t waiting_count_ = 0;
};

}  // namespace resnet
