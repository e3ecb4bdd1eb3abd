// After PatchCore (Roth et al. 2022). docs/anomalies.md has the trials behind the layers and the share.
#include "features/memory/patches.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "graph/passes.h"
#include "nn/body.h"
#include "nn/network.h"
#include "resnet/ops.h"

namespace resnet {
namespace {

/// The nodes before which patches are taken. Early layers see a small mark, and later ones an odd shape. The
/// last tell what a thing is, and overlook how it looks.
std::vector<int64_t> ends_of_layers(const Graph& graph) {
  constexpr int64_t kPixelsInPatch = 16;
  constexpr size_t kSixths = 6, kLayersOfTransformer = 4;
  const int64_t fewest_rows = graph.type(graph.inputs().at(kImagesInput)).shape[1] / kPixelsInPatch;
  std::vector<int64_t> attentions;
  int64_t after_last_map = 0;
  for (int64_t index = 0; index < std::ssize(graph.nodes()); ++index) {
    const Node& node = graph.nodes()[index];
    const Type& type = graph.type(node.outputs[0]);
    if (node.op == Op::Attention) attentions.push_back(index);
    if (is_feature_map(type) && type.shape[1] >= fewest_rows) after_last_map = index + 1;
  }
  if (attentions.empty()) return {after_last_map};
  std::vector<int64_t> ends;
  for (size_t sixths = 1; sixths <= kLayersOfTransformer; ++sixths)
    ends.push_back(attentions[sixths * attentions.size() / kSixths]);
  return ends;
}

/// The last value before that node which no skip connection passes, as [batch, rows, columns, width]. Tokens
/// are laid out like `grid`.
Value patches_before(int64_t end, Graph& graph, Value grid) {
  const ValueId features = graph.outputs().at(kFeaturesOutput);
  while (grid && end-- > 0) {
    const Value x = graph.value(graph.nodes()[end].outputs[0]);
    const Shape shape = x.shape();
    if (shape.size() != 4 || needs_body(graph, x.id())[features]) continue;
    if (shape[1] > 1) return x;
    const int64_t rows = grid.shape()[1], columns = grid.shape()[2];
    const Value tokens =
        slice(x, {0, 0, shape[2] - rows * columns, 0}, {kBatch, 1, rows * columns, shape[3]});
    return reshape(tokens, {kBatch, rows, columns, shape[3]});
  }
  fail("the network has no grid of patches to remember; name another with --pretrained");
}

/// Centred, and of length 1.
Value directions_of(Value patches) {
  constexpr double kLeastSquare = 1e-12;
  const Value centred = patches - reduce_mean(patches, {-1}, /*keep_dims=*/true);
  return centred * rsqrt(reduce_sum(centred * centred, {-1}, /*keep_dims=*/true) + kLeastSquare);
}

// As a statistic, the memory is not trained, and stays in float32 under mixed precision.
void add_search(Value features, const PatchNetwork& network, int64_t remembered) {
  constexpr double kShareOfFarthest = 0.01;
  Graph& graph = features.graph();
  const Value memory = graph.variable({.name = kMemoryVariable,
                                       .type = {DType::F32, {1, 1, network.width, remembered}},
                                       .role = Role::Statistic});
  const Value cosines =
      conv2d(reshape(features, {kBatch, network.rows, network.columns, network.width}), memory);
  const Value distances = 1 - reduce_max(cosines, {-1});
  const int64_t counted =
      std::max<int64_t>(1, std::llround(kShareOfFarthest * static_cast<double>(network.patches())));
  const Value farthest = top_k(reshape(distances, {kBatch, network.patches()}), counted).values;
  graph.set_output(kDistancesOutput, distances);
  graph.set_output(kLogitsOutput, reduce_mean(farthest, {1}, /*keep_dims=*/true));
}

}  // namespace

PatchNetwork patch_network(const Graph& inference) {
  Graph graph = only_output(inference, kFeaturesOutput);
  const Value grid = last_feature_map(graph);
  Value sum;  // a transformer's blocks all add to one stream, so their channels mean the same
  for (const int64_t end : ends_of_layers(graph)) {
    const Value layer = directions_of(patches_before(end, graph, grid));
    if (sum && layer.shape() != sum.shape()) break;  // attention that pools is no block
    sum = sum ? sum + layer : layer;
  }
  const Value patches = directions_of(sum);
  const Shape shape = patches.shape();
  graph.set_output(kFeaturesOutput, reshape(patches, {kBatch, shape[1] * shape[2] * shape[3]}));
  return {prune(graph), shape[1], shape[2], shape[3]};
}

Graph remembering_graph(const PatchNetwork& network, int64_t remembered) {
  Graph graph = without_outputs(network.graph);
  add_search(graph.value(network.graph.outputs().at(kFeaturesOutput)), network, remembered);
  return graph;
}

Graph search_graph(const PatchNetwork& network, int64_t remembered) {
  Graph graph;
  add_search(graph.input(kFeaturesInput, {DType::F32, {kBatch, feature_width(network.graph)}}), network,
             remembered);
  return graph;
}

}  // namespace resnet
