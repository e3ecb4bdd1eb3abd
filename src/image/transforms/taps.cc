#include "image/transforms/taps.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace resnet {
namespace {

double triangle(double x) { return std::max(0.0, 1 - std::abs(x)); }

/// Keys's cubic convolution kernel.
double cubic(double x, double a) {
  x = std::abs(x);
  if (x < 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? (((x - 5) * x + 8) * x - 4) * a : 0;
}

/// Gives the input cells that each cell of a resized axis blends, and their weights.
class Kernel {
 public:
  Kernel(Filter filter, int input, int64_t resized, const Warp& warp)
      : filter_(filter),
        warp_(warp),
        input_(input),
        identity_(input == resized && warp == Warp()),
        scale_(input / static_cast<double>(resized)),
        legacy_scale_(static_cast<float>(input) / static_cast<float>(resized)),
        is_cubic_(filter == Filter::Bicubic || filter == Filter::LegacyBicubic),
        stretch_(is_legacy(filter) ? 1 : std::max(scale_, 1.0)),
        radius_((is_cubic_ ? 2 : 1) * stretch_) {}

  /// The most cells that one output blends.
  int count() const { return identity_ ? 1 : std::min(input_, static_cast<int>(std::ceil(2 * radius_))); }

  /// Adds to `count()` zeros, and returns the cell that the first of them is for.
  int weigh(int64_t cell, double* weights) const {
    if (!identity_) return is_legacy(filter_) ? weigh_legacy(cell, weights) : weigh_pillow(cell, weights);
    weights[0] = 1;
    return static_cast<int>(cell);
  }

 private:
  /// Where to read the input, in place of a `position` that is evenly spaced.
  double warped(double position) const {
    if (warp_ == Warp()) return position;
    const double radians_in_cell = std::numbers::pi / input_;
    const double angle = position * radians_in_cell;
    return position +
           (warp_.tilt * std::sin(angle) + warp_.bulge * std::sin(2 * angle) / 2) / radians_in_cell;
  }

  int weigh_pillow(int64_t cell, double* weights) const {
    const double center = warped((static_cast<double>(cell) + 0.5) * scale_);
    const int first = std::clamp(static_cast<int>(std::floor(center - radius_ + 0.5)), 0, input_ - count());
    for (int t = 0; t < count(); ++t) {
      const double x = (first + t + 0.5 - center) / stretch_;
      weights[t] = is_cubic_ ? cubic(x, cubic_coefficient(filter_)) : triangle(x);
    }
    const double total = std::accumulate(weights, weights + count(), 0.0);
    for (int t = 0; t < count(); ++t) weights[t] /= total;
    return first;
  }

  int weigh_legacy(int64_t cell, double* weights) const {
    const double position = warped(static_cast<float>(cell) * legacy_scale_);
    const int below = static_cast<int>(position);
    const double exact = position - below;
    const double fraction = is_cubic_ ? std::nearbyint(exact * 1024) / 1024 : exact;
    const int reach = is_cubic_ ? 2 : 1;
    const int first = std::clamp(below + 1 - reach, 0, input_ - count());
    for (int k = 1 - reach; k <= reach; ++k) {
      weights[std::clamp(below + k, 0, input_ - 1) - first] +=
          is_cubic_ ? cubic(k - fraction, cubic_coefficient(filter_)) : triangle(k - fraction);
    }
    return first;
  }

  Filter filter_;
  Warp warp_;
  int input_;
  bool identity_;
  double scale_;
  float legacy_scale_;
  bool is_cubic_;
  double stretch_;
  double radius_;
};

/// `cell` mirrored about the first and last of `size` cells until it lies among them.
int64_t reflected(int64_t cell, int64_t size) {
  if (size == 1) return 0;
  const int64_t phase = std::abs(cell) % (2 * size - 2);
  return phase < size ? phase : 2 * size - 2 - phase;
}

Taps make_taps(const View& view, const Kernel& kernel, int input, int64_t resized, int64_t start, int outputs,
               View::Flip flip) {
  const int count = kernel.count();
  Taps taps = {count, std::vector<int>(outputs), std::vector<double>(int64_t{outputs} * count)};
  std::vector<double> weights(count);
  for (int i = 0; i < outputs; ++i) {
    int64_t cell = start + (flip == View::Flip::AfterResize ? outputs - 1 - i : i);
    const bool outside = cell < 0 || cell >= resized;
    if (outside) cell = view.reflect ? reflected(cell, resized) : std::clamp<int64_t>(cell, 0, resized - 1);
    std::ranges::fill(weights, 0.0);
    taps.first[i] = kernel.weigh(cell, weights.data());
    if (flip == View::Flip::BeforeResize) {
      taps.first[i] = input - count - taps.first[i];
      std::ranges::reverse(weights);
    }
    if (!outside || view.reflect) std::ranges::copy(weights, &taps.weights[int64_t{i} * count]);
  }
  return taps;
}

}  // namespace

Taps row_taps(const View& view, int input) {
  const Kernel kernel(view.filter, input, view.resized_height, view.row_warp);
  return make_taps(view, kernel, input, view.resized_height, view.top, view.height, View::Flip::None);
}

Taps column_taps(const View& view, int input) {
  const Kernel kernel(view.filter, input, view.resized_width, view.column_warp);
  return make_taps(view, kernel, input, view.resized_width, view.left, view.width, view.flip);
}

}  // namespace resnet
