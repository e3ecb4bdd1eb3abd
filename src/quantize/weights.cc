#include "quantize/weights.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/shape.h"
#include "graph/quantization.h"

namespace resnet {
namespace {

constexpr int kLargestWeight = kHighestLevel - kKernelZeroPoint;

// A block's inputs, to be rounded from the last to the first.
struct RoundingOrder {
  std::vector<int64_t> inputs;
  Matrix feedback;  // row i has the share of each later input's error that input i takes on
};

// The strongest inputs are rounded first, while most others can still make up for them.
RoundingOrder rounding_order(const MomentBlock& block, std::span<const float> input_scale) {
  // Without this share of the mean, errors would pile up on inputs that merely happened to stay small.
  constexpr double kDamping = 0.02;
  constexpr double kLeastDamping = 1e-6;
  const int64_t size = std::ssize(block.inputs);
  const auto moment = [&](int64_t i, int64_t j) {
    const auto scale = [&](int64_t at) { return double{input_scale[block.inputs[at] % input_scale.size()]}; };
    return block.sums[std::max(i, j)][std::min(i, j)] / (scale(i) * scale(j));
  };
  std::vector<int64_t> order(size);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int64_t i) { return moment(i, i); });
  double damping = kLeastDamping;
  for (int64_t i = 0; i < size; ++i) damping += kDamping * moment(i, i) / static_cast<double>(size);

  Matrix factor(size, size, "a layer's moments");
  for (int64_t i = 0; i < size; ++i) {
    for (int64_t j = 0; j <= i; ++j) factor[i][j] = static_cast<float>(moment(order[i], order[j]) / damping);
    factor[i][i] += 1;
  }
  factor_by_cholesky(factor);

  RoundingOrder result = {.feedback = Matrix(size, size, "a layer's moments")};
  for (int64_t i = 0; i < size; ++i) {
    result.inputs.push_back(block.inputs[order[i]]);
    for (int64_t j = i + 1; j < size; ++j) result.feedback[i][j] = factor[j][i] / factor[i][i];
  }
  return result;
}

// What the positive weights of each quad of one filter come to, and the negative ones.
class QuadTotals {
 public:
  explicit QuadTotals(const QuantizableLayer& layer)
      : tap_row_(layer.window.width * layer.channels),
        row_quads_(quad_of(round_up(tap_row_, kQuadSpan))),
        totals_(2 * row_quads_ * layer.window.height) {}

  float& of(int64_t input, bool negative) {
    const int64_t quad = input / tap_row_ * row_quads_ + quad_of(input % tap_row_);
    return totals_[2 * quad + (negative ? 1 : 0)];
  }
  float largest() const { return std::ranges::max(totals_); }

 private:
  int64_t tap_row_, row_quads_;
  std::vector<float> totals_;
};

// The weight that one level stands for.
float filter_step(const QuantizableLayer& layer, std::span<const float> weights) {
  QuadTotals totals(layer);
  for (int64_t k = 0; k < layer.depth(); ++k) totals.of(k, weights[k] < 0) += std::abs(weights[k]);
  const float step = totals.largest() / kLargestWeight;
  return std::isnormal(step) ? step : 1;
}

// Replaces each of `weights`, which are in steps, by a whole number.
void round_filter(const QuantizableLayer& layer, const std::vector<RoundingOrder>& blocks,
                  std::span<float> weights) {
  QuadTotals used(layer);
  for (const auto& [inputs, feedback] : blocks) {
    std::vector<float> errors(inputs.size());
    for (int64_t i = std::ssize(inputs) - 1; i >= 0; --i) {
      float& weight = weights[inputs[i]];
      const float wanted = weight + dot(feedback[i].subspan(i + 1), std::span(errors).subspan(i + 1));
      float& total = used.of(inputs[i], wanted < 0);
      const float size = std::min({std::round(std::abs(wanted)), kQuadLimit - total, float{kLargestWeight}});
      const float rounded = std::copysign(size, wanted);
      total += size;
      errors[i] = weight - rounded;
      weight = rounded;
    }
  }
}

}  // namespace

QuantizedWeights quantize_weights(const QuantizableLayer& layer, const Tensor& kernel,
                                  const Tensor& input_scale, const std::vector<MomentBlock>& moments,
                                  ThreadPool& pool) {
  const std::span<const float> scales = input_scale.values<float>();
  std::vector<RoundingOrder> blocks(moments.size());
  pool.for_each(std::ssize(moments),
                [&](int64_t i, int /*thread*/) { blocks[i] = rounding_order(moments[i], scales); });

  QuantizedWeights result = {Tensor(DType::U8, kernel.shape()), Tensor(DType::F32, {layer.filters})};
  const std::span<const float> exact = kernel.values<float>();
  const std::span<uint8_t> levels = result.kernel.values<uint8_t>();
  const std::span<float> steps = result.filter_scale.values<float>();
  pool.for_each(layer.filters, [&](int64_t filter, int /*thread*/) {
    std::vector<float> weights(layer.depth());
    for (int64_t k = 0; k < layer.depth(); ++k)
      weights[k] = exact[k * layer.filters + filter] * scales[k % layer.channels];
    steps[filter] = filter_step(layer, weights);
    for (float& weight : weights) weight /= steps[filter];
    round_filter(layer, blocks, weights);
    for (int64_t k = 0; k < layer.depth(); ++k)
      levels[k * layer.filters + filter] = static_cast<uint8_t>(weights[k] + kKernelZeroPoint);
  });
  return result;
}

}  // namespace resnet
