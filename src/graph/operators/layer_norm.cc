// Layer norm and its gradients, which work out each row's statistics again rather than keep them.
#include "graph/operators/rules.h"
#include "resnet/transformer.h"

namespace resnet::operators {
namespace {

struct Standardized {
  Value x, inverse_deviation;
};

Value row_mean(Value x) { return reduce_mean(x, {-1}, true); }

Standardized standardize(Value x, const Attrs& attrs) {
  const Value wide = widened(x);
  const Value centred = wide - row_mean(wide);
  const Value inverse = rsqrt(row_mean(centred * centred) + std::get<NormAttrs>(attrs).epsilon);
  return {centred * inverse, inverse};
}

Types layer_norm_types(const Types& in, const Attrs& attrs) {
  checked_channel_type(in, /*activations=*/1, /*vectors=*/2, attrs);
  return {in[0]};
}

Types input_grad_types(const Types& in, const Attrs& attrs) {
  checked_channel_type(in, /*activations=*/2, /*vectors=*/1, attrs);
  return {in[0]};
}

Types gamma_grad_types(const Types& in, const Attrs& attrs) {
  return {checked_channel_type(in, /*activations=*/2, /*vectors=*/0, attrs)};
}

Value layer_norm_gradient(const Backward& b, size_t input) {
  if (input == 0) return b.add(Op::LayerNormInputGrad, {b.dy, b.x[0], b.x[1]});
  if (input == 1) return b.add(Op::LayerNormGammaGrad, {b.dy, b.x[0]});
  return sum_to(widened(b.dy), b.x[2]);
}

Values decompose_layer_norm(const Values& in, const Attrs& attrs) {
  return {cast(standardize(in[0], attrs).x * in[1] + in[2], in[0].dtype())};
}

Values decompose_input_grad(const Values& in, const Attrs& attrs) {
  const auto [x, inverse_deviation] = standardize(in[1], attrs);
  const Value dy = widened(in[0]) * in[2];
  return {cast((dy - row_mean(dy) - x * row_mean(dy * x)) * inverse_deviation, in[0].dtype())};
}

Values decompose_gamma_grad(const Values& in, const Attrs& attrs) {
  return {reduce_sum(widened(in[0]) * standardize(in[1], attrs).x, all_but_channels(in[0]))};
}

}  // namespace

std::vector<Operator> layer_normalization() {
  return {
      {.op = Op::LayerNorm,
       .name = "layer_norm",
       .attrs = NormAttrs{},
       .types = layer_norm_types,
       .gradient = layer_norm_gradient,
       .decomposition = decompose_layer_norm,
       .precision = Precision::LikeActivations,
       .half_inputs = 1},
      {.op = Op::LayerNormInputGrad,
       .name = "layer_norm_input_grad",
       .attrs = NormAttrs{},
       .types = input_grad_types,
       .decomposition = decompose_input_grad,
       .precision = Precision::LikeForward,
       .half_inputs = 2},
      {.op = Op::LayerNormGammaGrad,
       .name = "layer_norm_gamma_grad",
       .attrs = NormAttrs{},
       .types = gamma_grad_types,
       .decomposition = decompose_gamma_grad,
       .precision = Precision::LikeForward},
  };
}

}  // namespace resnet::operators

namespace resnet {

Value layer_norm(Value x, Value gamma, Value beta, double epsilon) {
  return operators::add_node(Op::LayerNorm, {x, gamma, beta}, NormAttrs{epsilon});
}

}  // namespace resnet
