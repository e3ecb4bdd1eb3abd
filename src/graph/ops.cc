#include "resnet/ops.h"

#include <algorithm>
#include <numeric>

#include "core/dtype.h"
#include "core/error.h"
#include "core/shape.h"
#include "graph/graph.h"

namespace resnet {
namespace {

Value node(Op op, const std::vector<Value>& inputs, Attrs attrs = {}) {
  if (inputs.empty()) fail("{} needs at least one input", name_of(op));
  return inputs[0].graph().add(op, inputs, std::move(attrs));
}

int resolved_axis(Value x, int axis) {
  const int rank = static_cast<int>(x.shape().size());
  if (axis < -rank || axis >= rank) fail("axis {} is outside the shape {}", axis, to_string(x.shape()));
  return axis < 0 ? axis + rank : axis;
}

std::vector<int> resolved_axes(Value x, std::vector<int> axes) {
  if (axes.empty()) {
    axes.resize(x.shape().size());
    std::iota(axes.begin(), axes.end(), 0);
  }
  for (int& axis : axes) axis = resolved_axis(x, axis);
  std::ranges::sort(axes);
  return axes;
}

Value reduce(Op op, Value x, const std::vector<int>& given_axes, bool keep_dims) {
  const std::vector<int> axes = resolved_axes(x, given_axes);
  const Value reduced = node(op, {x}, AxesAttrs{axes});
  if (!keep_dims) return reduced;
  Shape shape = x.shape();
  for (int axis : axes) shape[axis] = 1;
  return reshape(reduced, shape);
}

Shape four_axes(Value x) {
  Shape shape = x.shape();
  if (shape.size() != 4) {
    fail("expected images [N, H, W, C] or a kernel [KH, KW, C, filters], not {}", to_string(shape));
  }
  return shape;
}

WindowAttrs window_over(Value images, int64_t height, int64_t width, int stride, const Padding& padding) {
  const Shape shape = four_axes(images);
  return {static_cast<int>(height), static_cast<int>(width), stride, padding, shape[1], shape[2]};
}

Value pool(Op op, Value images, const PoolOptions& options) {
  return node(op, {images}, window_over(images, options.size, options.size, options.stride, options.padding));
}

}  // namespace

Value scalar_like(Value like, double value) {
  if (!is_float(like.dtype()) && round_to(like.dtype(), value) != value) {
    fail("{} is no {} value; cast the tensor to F32 first", value, name_of(like.dtype()));
  }
  return like.graph().scalar(value, like.dtype());
}

Value operator+(Value a, Value b) { return node(Op::Add, {a, b}); }
Value operator-(Value a, Value b) { return node(Op::Sub, {a, b}); }
Value operator*(Value a, Value b) { return node(Op::Mul, {a, b}); }
Value operator/(Value a, Value b) { return node(Op::Div, {a, b}); }
Value operator+(Value a, double b) { return a + scalar_like(a, b); }
Value operator-(Value a, double b) { return a - scalar_like(a, b); }
Value operator*(Value a, double b) { return a * scalar_like(a, b); }
Value operator/(Value a, double b) { return a / scalar_like(a, b); }
Value operator+(double a, Value b) { return scalar_like(b, a) + b; }
Value operator-(double a, Value b) { return scalar_like(b, a) - b; }
Value operator*(double a, Value b) { return scalar_like(b, a) * b; }
Value operator/(double a, Value b) { return scalar_like(b, a) / b; }
Value operator-(Value x) { return node(Op::Neg, {x}); }
Value maximum(Value a, Value b) { return node(Op::Max, {a, b}); }
Value minimum(Value a, Value b) { return node(Op::Min, {a, b}); }
Value pow(Value base, Value exponent) { return node(Op::Pow, {base, exponent}); }

Value abs(Value x) { return node(Op::Abs, {x}); }
Value sign(Value x) { return node(Op::Sign, {x}); }
Value floor(Value x) { return node(Op::Floor, {x}); }
Value exp(Value x) { return node(Op::Exp, {x}); }
Value log(Value x) { return node(Op::Log, {x}); }
Value sqrt(Value x) { return node(Op::Sqrt, {x}); }
Value rsqrt(Value x) { return node(Op::Rsqrt, {x}); }
Value tanh(Value x) { return node(Op::Tanh, {x}); }
Value sigmoid(Value x) { return node(Op::Sigmoid, {x}); }
Value relu(Value x) { return node(Op::Relu, {x}); }

Value equal(Value a, Value b) { return node(Op::Equal, {a, b}); }
Value less(Value a, Value b) { return node(Op::Less, {a, b}); }
Value less_equal(Value a, Value b) { return node(Op::LessEqual, {a, b}); }
Value greater(Value a, Value b) { return less(b, a); }
Value greater_equal(Value a, Value b) { return less_equal(b, a); }
Value is_finite(Value x) { return node(Op::IsFinite, {x}); }
Value select(Value condition, Value if_true, Value if_false) {
  return node(Op::Select, {condition, if_true, if_false});
}

Value cast(Value x, DType dtype) { return x.dtype() == dtype ? x : node(Op::Cast, {x}, CastAttrs{dtype}); }
Value stop_gradient(Value x) { return node(Op::StopGradient, {x}); }

Value reduce_sum(Value x, const std::vector<int>& axes, bool keep_dims) {
  return reduce(Op::ReduceSum, x, axes, keep_dims);
}

Value reduce_mean(Value x, const std::vector<int>& axes, bool keep_dims) {
  const Value sum = reduce_sum(x, axes, keep_dims);
  return sum / count_along(x, resolved_axes(x, axes), x.dtype());
}

Value reduce_max(Value x, const std::vector<int>& axes, bool keep_dims) {
  return reduce(Op::ReduceMax, x, axes, keep_dims);
}

Value reduce_min(Value x, const std::vector<int>& axes, bool keep_dims) {
  return -reduce_max(-x, axes, keep_dims);
}

Value reshape(Value x, const Shape& shape) {
  return x.shape() == shape ? x : node(Op::Reshape, {x}, ShapeAttrs{shape});
}

Value broadcast_to(Value x, const Shape& shape) {
  return x.shape() == shape ? x : node(Op::Broadcast, {x}, ShapeAttrs{shape});
}

Value transpose(Value x, const std::vector<int>& permutation) {
  std::vector<int> axes = permutation;
  for (int& axis : axes) axis = resolved_axis(x, axis);
  return node(Op::Transpose, {x}, AxesAttrs{axes});
}

Value slice(Value x, const Shape& begin, const Shape& size) {
  return node(Op::Slice, {x}, SliceAttrs{begin, size});
}

Value pad(Value x, const Shape& before, const Shape& after) {
  return node(Op::Pad, {x}, PadAttrs{before, after});
}

Value concat(const std::vector<Value>& parts, int axis) {
  return node(Op::Concat, parts, CountAttrs{parts.empty() ? 0 : resolved_axis(parts[0], axis)});
}

Value one_hot(Value indices, int64_t depth) { return node(Op::OneHot, {indices}, CountAttrs{depth}); }

TopK top_k(Value x, int64_t k) {
  const Value values = node(Op::TopK, {x}, CountAttrs{k});
  return {values, sibling(values, 1)};
}

Value matmul(Value a, Value b, bool transpose_a, bool transpose_b) {
  return node(Op::MatMul, {a, b}, MatMulAttrs{transpose_a, transpose_b});
}

Padding same_padding(Value images, int size, int stride) {
  if (size < 1 || stride < 1) fail("a window needs a positive size and stride, not {} and {}", size, stride);
  const auto total = [&](int64_t side) {
    return static_cast<int>(std::max<int64_t>(0, (ceil_div(side, stride) - 1) * stride + size - side));
  };
  const Shape shape = four_axes(images);
  const int rows = total(shape[1]);
  const int columns = total(shape[2]);
  return {rows / 2, rows - rows / 2, columns / 2, columns - columns / 2};
}

Value conv2d(Value images, Value kernel, const ConvOptions& options) {
  const Shape shape = four_axes(kernel);
  return node(Op::Conv2d, {images, kernel},
              window_over(images, shape[0], shape[1], options.stride, options.padding));
}

Value max_pool(Value images, const PoolOptions& options) { return pool(Op::MaxPool, images, options); }
Value avg_pool(Value images, const PoolOptions& options) { return pool(Op::AvgPool, images, options); }

Normalized batch_norm_training(Value x, Value gamma, Value beta, double epsilon) {
  const Value y = node(Op::BatchNormTraining, {x, gamma, beta}, NormAttrs{epsilon});
  return {y, sibling(y, 1), sibling(y, 2)};
}

Value batch_norm_inference(Value x, Value gamma, Value beta, Value mean, Value variance, double epsilon) {
  return node(Op::BatchNormInference, {x, gamma, beta, mean, variance}, NormAttrs{epsilon});
}

Value softmax(Value logits) {
  const Value scaled = exp(logits - stop_gradient(reduce_max(logits, {-1}, true)));
  return scaled / reduce_sum(scaled, {-1}, true);
}

Value softmax_cross_entropy(Value logits, Value targets) {
  return node(Op::SoftmaxCrossEntropy, {logits, targets});
}

Value all_reduce(Value x) { return node(Op::AllReduce, {x}); }

}  // namespace resnet
