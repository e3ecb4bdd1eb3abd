// Arithmetic, the elementary functions, ReLU, comparisons and casts.
#include "graph/operators/rules.h"

namespace resnet::operators {
namespace {

Shape binary_shape(const Types& in) { return broadcast_shapes(in[0].shape, in[1].shape); }

void expect_two_of_one_type(const Types& in) {
  expect_inputs(in, 2);
  expect(in[0].dtype == in[1].dtype, "one element type (cast one side)");
}

Types arithmetic_types(const Types& in, const Attrs&) {
  expect_two_of_one_type(in);
  expect(is_float(in[0].dtype) || in[0].dtype == DType::I32, "floats or I32 (cast first)");
  return {{in[0].dtype, binary_shape(in)}};
}

Types float_arithmetic_types(const Types& in, const Attrs&) {
  expect_two_of_one_type(in);
  expect(is_float(in[0].dtype), "floats (cast first)");
  return {{in[0].dtype, binary_shape(in)}};
}

Types comparison_types(const Types& in, const Attrs&) {
  expect_two_of_one_type(in);
  return {{DType::Bool, binary_shape(in)}};
}

Types is_finite_types(const Types& in, const Attrs&) {
  expect_one_float_type(in, 1);
  return {{DType::Bool, in[0].shape}};
}

Types identity_types(const Types& in, const Attrs&) {
  expect_inputs(in, 1);
  return in;
}

Types select_types(const Types& in, const Attrs&) {
  expect_inputs(in, 3);
  expect(in[0].dtype == DType::Bool && in[1].dtype == in[2].dtype, "a Bool and two values of one type");
  return {{in[1].dtype, broadcast_shapes(in[0].shape, broadcast_shapes(in[1].shape, in[2].shape))}};
}

Types cast_types(const Types& in, const Attrs& attrs) {
  expect_inputs(in, 1);
  return {{std::get<CastAttrs>(attrs).dtype, in[0].shape}};
}

Value where(Value condition, Value gradient) { return select(condition, gradient, scalar_like(gradient, 0)); }
Value unless(Value condition, Value gradient) {
  return select(condition, scalar_like(gradient, 0), gradient);
}

Value neg_gradient(const Backward& b, size_t) { return -b.dy; }
Value abs_gradient(const Backward& b, size_t) { return b.dy * sign(b.x[0]); }
Value exp_gradient(const Backward& b, size_t) { return b.dy * b.y; }
Value log_gradient(const Backward& b, size_t) { return b.dy / b.x[0]; }
Value sqrt_gradient(const Backward& b, size_t) { return b.dy * 0.5 / b.y; }
Value rsqrt_gradient(const Backward& b, size_t) { return b.dy * -0.5 * b.y / b.x[0]; }
Value tanh_gradient(const Backward& b, size_t) { return b.dy * (1 - b.y * b.y); }
Value sigmoid_gradient(const Backward& b, size_t) { return b.dy * b.y * (1 - b.y); }
Value relu_gradient(const Backward& b, size_t) { return b.add(Op::ReluGrad, {b.dy, b.y}); }
Value cast_gradient(const Backward& b, size_t) { return cast(b.dy, b.x[0].dtype()); }

Value add_gradient(const Backward& b, size_t) { return b.dy; }
Value sub_gradient(const Backward& b, size_t input) { return input == 0 ? b.dy : -b.dy; }
Value mul_gradient(const Backward& b, size_t input) { return b.dy * b.x[1 - input]; }
Value div_gradient(const Backward& b, size_t input) {
  return input == 0 ? b.dy / b.x[1] : -b.dy * b.y / b.x[1];
}

// A tie goes to the first input.
Value extremum_gradient(const Backward& b, size_t input) {
  const Value first_won = equal(b.y, b.x[0]);
  return input == 0 ? where(first_won, b.dy) : unless(first_won, b.dy);
}

Value pow_gradient(const Backward& b, size_t input) {
  const auto& [node, x, y, dy] = b;
  if (input == 0) return unless(equal(x[1], scalar_like(y, 0)), dy * x[1] * pow(x[0], x[1] - 1));
  return where(greater(x[0], scalar_like(y, 0)), dy * y * log(x[0]));
}

Value select_gradient(const Backward& b, size_t input) {
  return input == 1 ? where(b.x[0], b.dy) : unless(b.x[0], b.dy);
}

Values decompose_rsqrt(const Values& in, const Attrs&) { return {1 / sqrt(in[0])}; }
Values decompose_stop_gradient(const Values& in, const Attrs&) { return in; }

// An infinity less itself is NaN.
Values decompose_is_finite(const Values& in, const Attrs&) {
  const Value x = in[0];
  return {equal(x - x, scalar_like(x, 0))};  // NOLINT(misc-redundant-expression)
}

Values decompose_relu_grad(const Values& in, const Attrs&) {
  const Value dy = in[0];
  const Value y = in[1];
  return {where(greater(y, scalar_like(y, 0)), dy)};
}

}  // namespace

std::vector<Operator> elementwise() {
  std::vector<Operator> rows = {
      {.op = Op::Neg, .name = "neg", .types = unary_float_types, .gradient = neg_gradient},
      {.op = Op::Abs, .name = "abs", .types = unary_float_types, .gradient = abs_gradient},
      {.op = Op::Sign, .name = "sign", .types = unary_float_types, .differentiable_inputs = 0},
      {.op = Op::Floor, .name = "floor", .types = unary_float_types, .differentiable_inputs = 0},
      {.op = Op::Exp, .name = "exp", .types = unary_float_types, .gradient = exp_gradient},
      {.op = Op::Log, .name = "log", .types = unary_float_types, .gradient = log_gradient},
      {.op = Op::Sqrt, .name = "sqrt", .types = unary_float_types, .gradient = sqrt_gradient},
      {.op = Op::Rsqrt,
       .name = "rsqrt",
       .types = unary_float_types,
       .gradient = rsqrt_gradient,
       .decomposition = decompose_rsqrt,
       .precision = Precision::Float32},
      {.op = Op::Tanh, .name = "tanh", .types = unary_float_types, .gradient = tanh_gradient},
      {.op = Op::Sigmoid, .name = "sigmoid", .types = unary_float_types, .gradient = sigmoid_gradient},
      {.op = Op::Relu,
       .name = "relu",
       .types = unary_float_types,
       .gradient = relu_gradient,
       .precision = Precision::LikeActivations},
      {.op = Op::ReluGrad,
       .name = "relu_grad",
       .types = unary_gradient_types,
       .decomposition = decompose_relu_grad,
       .precision = Precision::LikeForward},
      {.op = Op::IsFinite,
       .name = "is_finite",
       .types = is_finite_types,
       .decomposition = decompose_is_finite},
      {.op = Op::StopGradient,
       .name = "stop_gradient",
       .types = identity_types,
       .differentiable_inputs = 0,
       .decomposition = decompose_stop_gradient,
       .precision = Precision::LikeActivations},
      {.op = Op::Add,
       .name = "add",
       .types = arithmetic_types,
       .gradient = add_gradient,
       .precision = Precision::LikeActivations},
      {.op = Op::Sub, .name = "sub", .types = arithmetic_types, .gradient = sub_gradient},
      {.op = Op::Mul, .name = "mul", .types = arithmetic_types, .gradient = mul_gradient},
      {.op = Op::Div, .name = "div", .types = float_arithmetic_types, .gradient = div_gradient},
      {.op = Op::Max, .name = "max", .types = arithmetic_types, .gradient = extremum_gradient},
      {.op = Op::Min, .name = "min", .types = arithmetic_types, .gradient = extremum_gradient},
      {.op = Op::Pow, .name = "pow", .types = float_arithmetic_types, .gradient = pow_gradient},
      {.op = Op::Equal, .name = "equal", .types = comparison_types},
      {.op = Op::Less, .name = "less", .types = comparison_types},
      {.op = Op::LessEqual, .name = "less_equal", .types = comparison_types},
      {.op = Op::Select,
       .name = "select",
       .types = select_types,
       .gradient = select_gradient,
       .precision = Precision::LikeActivations},
      {.op = Op::Cast, .name = "cast", .attrs = CastAttrs{}, .types = cast_types, .gradient = cast_gradient},
  };
  for (Operator& row : rows) row.elementwise = true;
  return rows;
}

}  // namespace resnet::operators

namespace resnet {

using operators::add_node;

Value operator+(Value a, Value b) { return add_node(Op::Add, {a, b}); }
Value operator-(Value a, Value b) { return add_node(Op::Sub, {a, b}); }
Value operator*(Value a, Value b) { return add_node(Op::Mul, {a, b}); }
Value operator/(Value a, Value b) { return add_node(Op::Div, {a, b}); }
Value operator+(Value a, double b) { return a + scalar_like(a, b); }
Value operator-(Value a, double b) { return a - scalar_like(a, b); }
Value operator*(Value a, double b) { return a * scalar_like(a, b); }
Value operator/(Value a, double b) { return a / scalar_like(a, b); }
Value operator+(double a, Value b) { return scalar_like(b, a) + b; }
Value operator-(double a, Value b) { return scalar_like(b, a) - b; }
Value operator*(double a, Value b) { return scalar_like(b, a) * b; }
Value operator/(double a, Value b) { return scalar_like(b, a) / b; }
Value operator-(Value x) { return add_node(Op::Neg, {x}); }
Value maximum(Value a, Value b) { return add_node(Op::Max, {a, b}); }
Value minimum(Value a, Value b) { return add_node(Op::Min, {a, b}); }
Value pow(Value base, Value exponent) { return add_node(Op::Pow, {base, exponent}); }

Value abs(Value x) { return add_node(Op::Abs, {x}); }
Value sign(Value x) { return add_node(Op::Sign, {x}); }
Value floor(Value x) { return add_node(Op::Floor, {x}); }
Value exp(Value x) { return add_node(Op::Exp, {x}); }
Value log(Value x) { return add_node(Op::Log, {x}); }
Value sqrt(Value x) { return add_node(Op::Sqrt, {x}); }
Value rsqrt(Value x) { return add_node(Op::Rsqrt, {x}); }
Value tanh(Value x) { return add_node(Op::Tanh, {x}); }
Value sigmoid(Value x) { return add_node(Op::Sigmoid, {x}); }
Value relu(Value x) { return add_node(Op::Relu, {x}); }

Value equal(Value a, Value b) { return add_node(Op::Equal, {a, b}); }
Value less(Value a, Value b) { return add_node(Op::Less, {a, b}); }
Value less_equal(Value a, Value b) { return add_node(Op::LessEqual, {a, b}); }
Value greater(Value a, Value b) { return less(b, a); }
Value greater_equal(Value a, Value b) { return less_equal(b, a); }
Value is_finite(Value x) { return add_node(Op::IsFinite, {x}); }
Value select(Value condition, Value if_true, Value if_false) {
  return add_node(Op::Select, {condition, if_true, if_false});
}

Value cast(Value x, DType dtype) {
  return x.dtype() == dtype ? x : add_node(Op::Cast, {x}, CastAttrs{dtype});
}
Value stop_gradient(Value x) { return add_node(Op::StopGradient, {x}); }

}  // namespace resnet
