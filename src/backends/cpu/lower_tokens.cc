#include "backends/cpu/lower_tokens.h"

#include "backends/cpu/kernels/conv/algorithm.h"
#include "backends/cpu/kernels/layers/attention.h"
#include "backends/cpu/kernels/layers/layer_norm.h"
#include "backends/cpu/kernels/layers/matrices.h"

namespace resnet::cpu {
namespace {

void lower_layer_norm(const Graph& graph, const Node& node, Plan& plan, Values& values) {
  const ValueId result = node.outputs[0];
  std::vector<Buffer*> in;
  in.reserve(node.inputs.size());
  for (const ValueId input : node.inputs) {
    const bool is_per_channel = graph.type(input).shape.size() == 1;
    in.push_back(is_per_channel ? values.buffer(input) : values.stored(input));
  }
  const LayerNorm norm = {in[node.op == Op::LayerNorm ? 0 : 1], graph.type(result).shape.back(),
                          node.as<NormAttrs>().epsilon};
  if (node.op == Op::LayerNorm) return add_layer_norm(plan, norm, in[1], in[2], values.define_stored(result));
  if (node.op == Op::LayerNormGammaGrad)
    return add_layer_norm_gamma_gradient(plan, norm, in[0], values.define(result));
  values.defer(result, {.add = [=, &plan](Sink& dx, Buffer*) {
                 add_layer_norm_input_gradient(plan, norm, in[0], in[2], dx);
               }});
}

void lower_attention(const Graph& graph, const Node& node, Plan& plan, Values& values) {
  const Shape& qkv = graph.type(node.inputs.back()).shape;
  const int64_t heads = node.as<CountAttrs>().count;
  const Attention attention = {.batch = qkv[0],
                               .tokens = element_count(qkv) / (qkv[0] * qkv.back()),
                               .heads = heads,
                               .head_size = qkv.back() / (3 * heads),
                               .qkv = values.stored(node.inputs.back()),
                               .kernel = &micro_kernel_for(plan, graph.type(node.outputs[0]).dtype)};
  if (node.op == Op::Attention) return add_attention(plan, attention, values.define_stored(node.outputs[0]));
  Buffer* dy = values.stored(node.inputs[0]);
  add_attention_gradient(plan, attention, dy, values.define_stored(node.outputs[0]));
}

bool lower_product_stack(const Graph& graph, const Node& node, Plan& plan, Values& values) {
  const Shape& result = graph.type(node.outputs[0]).shape;
  if (result.size() == 2) return false;
  const auto [transpose_a, transpose_b] = node.as<MatMulAttrs>();
  Buffer* a = values.buffer(node.inputs[0]);
  Buffer* b = values.buffer(node.inputs[1]);
  const int64_t rows = result.end()[-2];
  const int64_t count = element_count(result) / (rows * result.back());
  add_product_stack(plan, {count, rows, a->size / (count * rows), result.back(), transpose_a, transpose_b}, a,
                    b, values.define(node.outputs[0]));
  return true;
}

}  // namespace

bool lower_token_layer(const Graph& graph, const Node& node, Plan& plan, Values& values) {
  switch (node.op) {
    case Op::LayerNorm:
    case Op::LayerNormInputGrad:
    case Op::LayerNormGammaGrad: lower_layer_norm(graph, node, plan, values); return true;
    case Op::Attention:
    case Op::AttentionGrad: lower_attention(graph, node, plan, values); return true;
    case Op::MatMul: return lower_product_stack(graph, node, plan, values);
    default: return false;
  }
}

}  // namespace resnet::cpu
