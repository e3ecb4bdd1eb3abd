#include "graph/quantization.h"

#include <algorithm>

#include "graph/operator.h"
#include "graph/passes.h"

namespace resnet {

bool is_quantized(const Graph& graph) {
  return std::ranges::count(graph.nodes(), Op::Quantize, &Node::op) > 0;
}

Graph without_rounding(const Graph& graph) {
  return rewrite(graph, [&](Graph& into, const Node& node, const Values& in) -> Values {
    if (node.op == Op::Quantize) return {in[0] / in[1] + cast(in[2], DType::F32)};
    if (node.op == Op::Dequantize || node.op == Op::QuantizedConv2d)
      return operator_of(node.op).decomposition(in, node.attrs);
    return copy_node(graph, into, node, in);
  });
}

}  // namespace resnet
