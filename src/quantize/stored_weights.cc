#include "quantize/stored_weights.h"

#include <algorithm>
#include <cmath>

#include "graph/passes.h"
#include "graph/quantization.h"

namespace resnet {
namespace {

constexpr float kLargestLevel = kHighestLevel - kMiddleLevel;
// A remainder is at most half a level.
constexpr float kRemaindersInLevel = 2 * kLargestLevel;

StoredWeights in_16_bits(const std::string& name, const Tensor& tensor) {
  const std::span<const float> values = tensor.values<float>();
  Tensor scale(DType::F32, {tensor.shape().back()});
  const std::span<float> steps = scale.values<float>();
  std::ranges::fill(steps, std::numeric_limits<float>::min());
  for (size_t i = 0; i < values.size(); ++i)
    steps[i % steps.size()] = std::max(steps[i % steps.size()], std::abs(values[i]) / kLargestLevel);

  Tensor levels(DType::U8, tensor.shape());
  Tensor remainders(DType::U8, tensor.shape());
  const std::span<uint8_t> coarse = levels.values<uint8_t>();
  const std::span<uint8_t> fine = remainders.values<uint8_t>();
  for (size_t i = 0; i < values.size(); ++i) {
    const float exact = values[i] / steps[i % steps.size()];
    const float level = std::nearbyint(exact);
    coarse[i] = static_cast<uint8_t>(kMiddleLevel + level);
    fine[i] = static_cast<uint8_t>(kMiddleLevel + std::nearbyint((exact - level) * kRemaindersInLevel));
  }
  return {name, scale, levels, remainders};
}

Value restored(Graph& graph, const StoredWeights& weights, TensorMap& tensors) {
  const auto stored = [&](const char* part, const Tensor& tensor) {
    const std::string name = weights.name + "/" + part;
    tensors[name] = tensor;
    return graph.variable({.name = name, .type = {tensor.dtype(), tensor.shape()}, .role = Role::Statistic});
  };
  const auto centred = [](Value levels) { return cast(levels, DType::F32) - kMiddleLevel; };
  Value levels = centred(stored("levels", weights.levels));
  if (weights.remainders)
    levels = levels + centred(stored("remainders", *weights.remainders)) / kRemaindersInLevel;
  return levels * stored("level_scale", weights.scale);
}

}  // namespace

std::vector<StoredWeights> weights_in_16_bits(const Checkpoint& model) {
  constexpr int64_t kLeastValues = 1024;
  constexpr int64_t kLeastValuesForEachScale = 8;
  std::vector<StoredWeights> weights;
  for (const Variable& variable : model.inference.variables()) {
    const Tensor& tensor = model.tensors.at(variable.name);
    const bool is_weight = variable.role == Role::Kernel || variable.role == Role::Embedding;
    if (!is_weight || tensor.dtype() != DType::F32 || tensor.size() < kLeastValues) continue;
    if (tensor.size() >= kLeastValuesForEachScale * tensor.shape().back())
      weights.push_back(in_16_bits(variable.name, tensor));
  }
  return weights;
}

Checkpoint with_stored_weights(const Checkpoint& model, std::span<const StoredWeights> weights) {
  Checkpoint result = model;
  result.inference =
      rewrite(model.inference, [&](Graph& into, const Node& node, const std::vector<Value>& in) {
        const auto found = node.op == Op::Variable
                               ? std::ranges::find(weights, node.as<LeafAttrs>().name, &StoredWeights::name)
                               : weights.end();
        if (found == weights.end()) return copy_node(model.inference, into, node, in);
        result.tensors.erase(found->name);
        return std::vector{restored(into, *found, result.tensors)};
      });
  return result;
}

}  // namespace resnet
