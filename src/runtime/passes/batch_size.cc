#include "runtime/passes/batch_size.h"

#include <algorithm>
#include <bit>

#include "core/shape.h"

namespace resnet {
namespace {

// What a layer keeps for each example until the gradient. Elementwise results are mostly computed again.
int64_t activations_of(const Graph& graph, const Node& node, const DeviceFacts& device) {
  constexpr Op kLayers[] = {Op::Input, Op::Conv2d, Op::MatMul, Op::LayerNorm, Op::Attention};
  const Shape& shape = graph.type(node.outputs[0]).shape;
  if (std::ranges::count(kLayers, node.op) == 0 || shape.empty() || shape[0] != kBatch) return 0;
  const int64_t outputs = element_count({shape.begin() + 1, shape.end()});
  // Our own kernel never stores attention's scores.
  if (node.op != Op::Attention || !device.is_accelerator) return outputs;
  const int64_t tokens = outputs / shape.back();
  return outputs + node.as<CountAttrs>().count * tokens * tokens;
}

}  // namespace

int64_t comfortable_batch_size(const Graph& inference, const DeviceFacts& device) {
  // These allow 32 images for ResNet-50 at 224 pixels, and 256 on an accelerator.
  constexpr int64_t kActivationsOnProcessor = 400'000'000;
  constexpr int64_t kActivationsOnAccelerator = 8 * kActivationsOnProcessor;
  constexpr int64_t kFewestExamples = 4;
  int64_t per_example = 1;
  for (const Node& node : inference.nodes()) per_example += activations_of(inference, node, device);
  const int64_t budget = device.is_accelerator ? kActivationsOnAccelerator : kActivationsOnProcessor;
  const int64_t fitting = std::max(kFewestExamples, budget / per_example);
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(fitting)));
}

int64_t scoring_batch_size(const Graph& inference, const DeviceFacts& device, int64_t examples,
                           std::optional<int> asked) {
  constexpr int kUsualBatchOnReplica = 128;
  const int64_t wanted = std::min<int64_t>(examples, asked.value_or(kUsualBatchOnReplica * device.replicas));
  return std::min(ceil_div(wanted, device.replicas), comfortable_batch_size(inference, device));
}

int64_t feature_batch_size(const Graph& inference, const DeviceFacts& device) {
  constexpr int64_t kMostOnReplica = 32, kMostInAll = 128;
  return std::min(
      {kMostOnReplica, ceil_div(kMostInAll, device.replicas), comfortable_batch_size(inference, device)});
}

}  // namespace resnet
