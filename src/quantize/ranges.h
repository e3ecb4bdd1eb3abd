#pragma once

#include <array>
#include <vector>

#include "resnet/tensor.h"

namespace resnet {

/// How an activation becomes levels: see graph/quantization.h.
struct Levels {
  Tensor scale, zero_point;
};

enum class LevelForm {
  ForEachChannel,
  Symmetric,  ///< one scale, and 0 in the middle
};

/// The extremes of each channel of one activation, over the calibration images.
class ChannelRanges {
 public:
  explicit ChannelRanges(int64_t channels);

  /// One image's values, with channels last.
  void add(const Tensor& activation);

  /// They reach beyond what was seen. Clipping a rare large value harms more than coarser steps do.
  Levels levels(LevelForm form = LevelForm::ForEachChannel) const;

 private:
  struct Extremes {
    std::vector<float> low, high;

    float span(size_t channel) const { return high[channel] - low[channel]; }
  };

  float headroom() const;
  Levels symmetric_levels() const;

  std::array<Extremes, 2> halves_;  // of the images, which take turns
  int64_t images_ = 0;
};

}  // namespace resnet
