#pragma once

#include <vector>

#include "image/transforms/view.h"

namespace resnet {

/// One axis of a resampling: output i is the sum over t < count of weights[i * count + t] * input[first[i] +
/// t]. Crops, padding and flips are all in these numbers.
struct Taps {
  int count = 0;
  std::vector<int> first;
  std::vector<double> weights;
};

/// For `view`, of a region that was decoded to `input` rows or columns.
Taps row_taps(const View& view, int input);
Taps column_taps(const View& view, int input);

constexpr bool is_legacy(Filter filter) {
  return filter == Filter::LegacyBilinear || filter == Filter::LegacyBicubic;
}

/// The `a` of Keys's kernel.
constexpr double cubic_coefficient(Filter filter) { return is_legacy(filter) ? -0.75 : -0.5; }

}  // namespace resnet
