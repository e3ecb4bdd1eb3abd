// The activations other than ReLU. Each has an operator for its gradient, so that a back end can fuse both.
#include <numbers>

#include "graph/operators/rules.h"
#include "resnet/activations.h"

namespace resnet::operators {
namespace {

using std::numbers::inv_sqrtpi;
using std::numbers::sqrt2;

// Abramowitz and Stegun, formula 7.1.26, which is within 1.5e-7.
Values decompose_erf(const Values& in, const Attrs&) {
  const Value x = widened(in[0]);
  const Value t = 1 / (1 + 0.3275911 * abs(x));
  const Value series =
      t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
  return {cast(sign(x) * (1 - series * exp(-(x * x))), in[0].dtype())};
}

Value erf_gradient(const Backward& b, size_t) { return b.dy * (2 * inv_sqrtpi * exp(-(b.x[0] * b.x[0]))); }

Value clamped(Value x, double low, double high) {
  return minimum(maximum(x, scalar_like(x, low)), scalar_like(x, high));
}

// `inside` where x is between the bounds, and zero elsewhere.
Value between(Value x, double low, double high, Value inside) {
  const Value zero = scalar_like(x, 0);
  return select(greater(x, scalar_like(x, low)), select(less(x, scalar_like(x, high)), inside, zero), zero);
}

Value relu6_formula(Value x) { return clamped(x, 0, 6); }
Value relu6_slope(Value x) { return between(x, 0, 6, scalar_like(x, 1)); }

// In the order that ONNX Runtime recognises.
Value gelu_formula(Value x) { return x * (erf(x / sqrt2) + 1) * 0.5; }
Value gelu_slope(Value x) {
  return (erf(x / sqrt2) + 1) * 0.5 + x * exp(x * x * -0.5) * (inv_sqrtpi / sqrt2);
}

// Hendrycks and Gimpel 2016, section 2. With (1 + tanh(u)) / 2 as sigmoid(2 u), nothing cancels below zero.
constexpr double kGeluTanhLinear = 2 * sqrt2 * inv_sqrtpi;
constexpr double kGeluTanhShareOfCube = 0.044715;
constexpr double kGeluTanhCubic = kGeluTanhShareOfCube * kGeluTanhLinear;

Value gelu_tanh_gate(Value x) { return sigmoid(kGeluTanhLinear * (x + kGeluTanhShareOfCube * (x * x * x))); }
Value gelu_tanh_formula(Value x) { return x * gelu_tanh_gate(x); }
Value gelu_tanh_slope(Value x) {
  const Value gate = gelu_tanh_gate(x);
  return gate * (1 + x * (1 - gate) * (kGeluTanhLinear + 3 * kGeluTanhCubic * (x * x)));
}

Value silu_formula(Value x) { return x * sigmoid(x); }
Value silu_slope(Value x) {
  const Value gate = sigmoid(x);
  return gate * (1 + x * (1 - gate));
}

Value hard_swish_formula(Value x) { return x * clamped(x + 3, 0, 6) / 6; }
Value hard_swish_slope(Value x) {
  return select(less(x, scalar_like(x, 3)), between(x, -3, 3, x / 3 + 0.5), scalar_like(x, 1));
}

template <Value (*kFormula)(Value)>
Values decompose_activation(const Values& in, const Attrs&) {
  return {cast(kFormula(widened(in[0])), in[0].dtype())};
}

template <Value (*kSlope)(Value)>
Values decompose_gradient(const Values& in, const Attrs&) {
  return {cast(widened(in[0]) * kSlope(widened(in[1])), in[0].dtype())};
}

template <Op kGradient, Value (*kFormula)(Value)>
Operator activation_row(Op op, std::string_view name) {
  return {.op = op,
          .name = name,
          .types = unary_float_types,
          .gradient = [](const Backward& b, size_t) { return b.add(kGradient, {b.dy, b.x[0]}); },
          .decomposition = decompose_activation<kFormula>,
          .elementwise = true,
          .precision = Precision::LikeActivations};
}

template <Value (*kSlope)(Value)>
Operator gradient_row(Op op, std::string_view name) {
  return {.op = op,
          .name = name,
          .types = unary_gradient_types,
          .decomposition = decompose_gradient<kSlope>,
          .elementwise = true,
          .precision = Precision::LikeForward};
}

}  // namespace

std::vector<Operator> activations() {
  return {
      {.op = Op::Erf,
       .name = "erf",
       .types = unary_float_types,
       .gradient = erf_gradient,
       .decomposition = decompose_erf,
       .elementwise = true,
       .precision = Precision::Float32},
      activation_row<Op::Relu6Grad, relu6_formula>(Op::Relu6, "relu6"),
      activation_row<Op::GeluGrad, gelu_formula>(Op::Gelu, "gelu"),
      activation_row<Op::GeluTanhGrad, gelu_tanh_formula>(Op::GeluTanh, "gelu_tanh"),
      activation_row<Op::SiluGrad, silu_formula>(Op::Silu, "silu"),
      activation_row<Op::HardSwishGrad, hard_swish_formula>(Op::HardSwish, "hard_swish"),
      gradient_row<relu6_slope>(Op::Relu6Grad, "relu6_grad"),
      gradient_row<gelu_slope>(Op::GeluGrad, "gelu_grad"),
      gradient_row<gelu_tanh_slope>(Op::GeluTanhGrad, "gelu_tanh_grad"),
      gradient_row<silu_slope>(Op::SiluGrad, "silu_grad"),
      gradient_row<hard_swish_slope>(Op::HardSwishGrad, "hard_swish_grad"),
  };
}

}  // namespace resnet::operators

namespace resnet {

using operators::add_node;

Value erf(Value x) { return add_node(Op::Erf, {x}); }
Value relu6(Value x) { return add_node(Op::Relu6, {x}); }
Value gelu(Value x) { return add_node(Op::Gelu, {x}); }
Value gelu_tanh(Value x) { return add_node(Op::GeluTanh, {x}); }
Value silu(Value x) { return add_node(Op::Silu, {x}); }
Value hard_swish(Value x) { return add_node(Op::HardSwish, {x}); }
Value hard_sigmoid(Value x) { return relu6(x + 3) / 6; }

}  // namespace resnet
