#pragma once

#include <vector>

#include "image/image.h"

/// Hand-made features of a thumbnail, for a trial that must not wait for a network.
namespace resnet {

inline constexpr ImageShape kDescribedShape = {64, 64, 3};

struct Descriptors {
  /// Which colours there are, wherever they lie.
  std::vector<float> colours;
  /// The colour and the edges in each cell of a coarse grid. It tells a mark on the left from one on the
  /// right.
  std::vector<float> layout;
  /// How often an edge of one orientation lies beside one of another (after Watanabe et al. 2009). It tells
  /// < from >, at any place and in any colours.
  std::vector<float> shapes;
};

/// `thumbnail` has `kDescribedShape`.
Descriptors describe_thumbnail(const Image& thumbnail);

}  // namespace resnet
