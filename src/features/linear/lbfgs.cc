#include "features/linear/lbfgs.h"

#include <algorithm>
#include <cmath>
#include <deque>

#include "core/matrix.h"

namespace resnet {
namespace {

using Vector = std::vector<float>;

/// What the last few steps have shown of the function's curvature.
class Curvature {
 public:
  /// Takes the step from `x` to `next`, over which the gradient went from `gradient` to `next_gradient`.
  void add(const Vector& x, const Vector& next, const Vector& gradient, const Vector& next_gradient) {
    Pair pair;
    if (pairs_.size() == kPairsKept) {
      pair = std::move(pairs_.back());
      pairs_.pop_back();
    }
    add_scaled(pair.step = next, -1, x);
    add_scaled(pair.change = next_gradient, -1, gradient);
    pair.product = dot(pair.step, pair.change);
    if (pair.product > 0) pairs_.push_front(std::move(pair));  // only rounding makes it otherwise
  }

  /// Turns the gradient into an estimate of the inverse Hessian times it.
  void divide(Vector& gradient) const {
    if (pairs_.empty()) return scale_to_unit_length(gradient);
    std::vector<float> shares;
    for (const Pair& pair : pairs_) {
      shares.push_back(dot(pair.step, gradient) / pair.product);
      add_scaled(gradient, -shares.back(), pair.change);
    }
    const Pair& newest = pairs_.front();
    add_scaled(gradient, newest.product / dot(newest.change, newest.change) - 1, gradient);
    for (size_t i = pairs_.size(); i-- > 0;)
      add_scaled(gradient, shares[i] - dot(pairs_[i].change, gradient) / pairs_[i].product, pairs_[i].step);
  }

 private:
  static constexpr size_t kPairsKept = 6;

  struct Pair {
    Vector step, change;
    float product = 0;
  };
  std::deque<Pair> pairs_;  ///< the newest first
};

}  // namespace

bool minimize(SmoothFunction function, Vector& x, const MinimizerOptions& options) {
  constexpr double kShareOfPromisedFall = 1e-4;  // Armijo's condition
  constexpr float kShrinking = 0.25F, kShortestStep = 1e-4F;
  Vector gradient(x.size()), next_gradient(x.size()), next, uphill;
  double value = function(x, gradient);
  Curvature curvature;
  for (int64_t step = 0; step < options.most_steps; ++step) {
    const double most_left_to_gain = dot(gradient, gradient) / (2 * options.least_curvature);
    if (most_left_to_gain <= options.tolerance * value) return true;
    curvature.divide(uphill = gradient);
    const double slope = dot(gradient, uphill);
    for (float length = 1;; length *= kShrinking) {
      if (length < kShortestStep) return true;
      add_scaled(next = x, -length, uphill);
      const double next_value = function(next, next_gradient);
      if (next_value < value - kShareOfPromisedFall * length * slope) {
        value = next_value;
        break;
      }
    }
    curvature.add(x, next, gradient, next_gradient);
    x.swap(next);
    gradient.swap(next_gradient);
  }
  return false;
}

}  // namespace resnet
