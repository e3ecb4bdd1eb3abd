#include "graph/gradients.h"

#include <numeric>

#include "core/dtype.h"
#include "core/error.h"
#include "core/shape.h"

namespace resnet {
namespace {

// One node on the way back: its inputs, its first output, and the loss's derivative by that output.
struct Backward {
  Graph& graph;
  Node node;  // a copy, because adding nodes moves the graph's own
  std::vector<Value> x;
  Value y, dy;

  Value coarse(Op op, const std::vector<Value>& inputs) const {
    return graph.add(op, inputs, node.attrs, node.scope);
  }
};

// Sums a gradient over the axes along which `x` was broadcast.
Value sum_to(Value gradient, Value x) {
  const Shape from = gradient.shape();
  const Shape to = x.shape();
  const int extra = static_cast<int>(from.size() - to.size());
  std::vector<int> axes;
  for (int axis = 0; axis < std::ssize(from); ++axis) {
    if (axis < extra || to[axis - extra] != from[axis]) axes.push_back(axis);
  }
  return axes.empty() ? gradient : reshape(reduce_sum(gradient, axes), to);
}

Value where(Value condition, Value gradient) { return select(condition, gradient, scalar_like(gradient, 0)); }
Value unless(Value condition, Value gradient) {
  return select(condition, scalar_like(gradient, 0), gradient);
}

// Still at the output's shape.
Value elementwise_gradient(const Backward& b, size_t input) {
  const auto& [graph, node, x, y, dy] = b;
  const bool first = input == 0;
  switch (node.op) {
    case Op::Neg: return -dy;
    case Op::Abs: return dy * sign(x[0]);
    case Op::Exp: return dy * y;
    case Op::Log: return dy / x[0];
    case Op::Sqrt: return dy * 0.5 / y;
    case Op::Rsqrt: return dy * -0.5 * y / x[0];
    case Op::Tanh: return dy * (1 - y * y);
    case Op::Sigmoid: return dy * y * (1 - y);
    case Op::Relu: return b.coarse(Op::ReluGrad, {dy, y});
    case Op::Add: return dy;
    case Op::Sub: return first ? dy : -dy;
    case Op::Mul: return dy * x[1 - input];
    case Op::Div: return first ? dy / x[1] : -dy * y / x[1];
    case Op::Max:
    case Op::Min: return first ? where(equal(y, x[0]), dy) : unless(equal(y, x[0]), dy);
    case Op::Pow:
      if (first) return unless(equal(x[1], scalar_like(y, 0)), dy * x[1] * pow(x[0], x[1] - 1));
      return where(greater(x[0], scalar_like(y, 0)), dy * y * log(x[0]));
    case Op::Select: return input == 1 ? where(x[0], dy) : unless(x[0], dy);
    case Op::Cast: return cast(dy, x[0].dtype());
    default: fail("{} has no derivative", name_of(node.op));
  }
}

Value reduction_gradient(const Backward& b) {
  const std::vector<int>& axes = b.node.as<AxesAttrs>().axes;
  if (axes.empty()) return b.dy;
  Shape kept = b.x[0].shape();
  for (int axis : axes) kept[axis] = 1;
  const Value dy = reshape(b.dy, kept);
  if (b.node.op == Op::ReduceSum) return broadcast_to(dy, b.x[0].shape());
  const Value winners = cast(equal(b.x[0], reshape(b.y, kept)), dy.dtype());
  return winners * (dy / reduce_sum(winners, axes, true));
}

Value transpose_gradient(const Backward& b) {
  const std::vector<int>& axes = b.node.as<AxesAttrs>().axes;
  std::vector<int> inverse(axes.size());
  for (int i = 0; i < std::ssize(axes); ++i) inverse[axes[i]] = i;
  return transpose(b.dy, inverse);
}

Value slice_gradient(const Backward& b) {
  const auto& [begin, size] = b.node.as<SliceAttrs>();
  Shape after = b.x[0].shape();
  for (size_t i = 0; i < after.size(); ++i) after[i] -= begin[i] + size[i];
  return pad(b.dy, begin, after);
}

Value concat_gradient(const Backward& b, size_t input) {
  const int64_t axis = b.node.as<CountAttrs>().count;
  Shape begin(b.y.shape().size(), 0);
  for (size_t i = 0; i < input; ++i) begin[axis] += b.x[i].shape()[axis];
  return slice(b.dy, begin, b.x[input].shape());
}

Value top_k_gradient(const Backward& b) {
  Shape column = b.y.shape();
  column.push_back(1);
  const Value places = cast(one_hot(sibling(b.y, 1), b.x[0].shape().back()), b.y.dtype());
  return reduce_sum(places * reshape(b.dy, column), {-2});
}

Value matmul_gradient(const Backward& b, size_t input) {
  const auto [ta, tb] = b.node.as<MatMulAttrs>();
  if (input == 0) return ta ? matmul(b.x[1], b.dy, tb, true) : matmul(b.dy, b.x[1], false, !tb);
  return tb ? matmul(b.dy, b.x[0], true, ta) : matmul(b.x[0], b.dy, !ta, false);
}

Value inference_norm_gradient(const Backward& b, size_t input) {
  const Value gamma = b.x[1];
  const Value inverse_deviation = rsqrt(b.x[4] + b.node.as<NormAttrs>().epsilon);
  const Value dy = cast(b.dy, gamma.dtype());
  if (input == 0) return cast(dy * (gamma * inverse_deviation), b.dy.dtype());
  if (input == 2) return sum_to(dy, gamma);
  if (input == 3) return -sum_to(dy, gamma) * gamma * inverse_deviation;
  const Value dgamma = sum_to(dy * (cast(b.x[0], gamma.dtype()) - b.x[3]), gamma) * inverse_deviation;
  return input == 1 ? dgamma : dgamma * gamma * inverse_deviation * inverse_deviation * -0.5;
}

Value cross_entropy_gradient(const Backward& b) {
  const Value total = reduce_sum(b.x[1], {1}, true);
  return (softmax(b.x[0]) * total - b.x[1]) * reshape(b.dy, total.shape());
}

Value input_gradient(const Backward& b, size_t input) {
  const auto& [graph, node, x, y, dy] = b;
  if (is_elementwise(node.op)) return sum_to(elementwise_gradient(b, input), x[input]);
  switch (node.op) {
    case Op::ReduceSum:
    case Op::ReduceMax: return reduction_gradient(b);
    case Op::Reshape: return reshape(dy, x[0].shape());
    case Op::Broadcast: return sum_to(dy, x[0]);
    case Op::Transpose: return transpose_gradient(b);
    case Op::Slice: return slice_gradient(b);
    case Op::Pad: return slice(dy, node.as<PadAttrs>().before, x[0].shape());
    case Op::Concat: return concat_gradient(b, input);
    case Op::TopK: return top_k_gradient(b);
    case Op::MatMul: return matmul_gradient(b, input);
    case Op::Conv2d:
      return b.coarse(input == 0 ? Op::Conv2dInputGrad : Op::Conv2dKernelGrad, {dy, x[1 - input]});
    case Op::MaxPool: return b.coarse(Op::MaxPoolGrad, {dy, x[0]});
    case Op::AvgPool: return b.coarse(Op::AvgPoolGrad, {dy});
    case Op::BatchNormInference: return inference_norm_gradient(b, input);
    case Op::SoftmaxCrossEntropy: return cross_entropy_gradient(b);
    case Op::AllReduce: return all_reduce(dy);
    default: fail("{} has no derivative", name_of(node.op));
  }
}

bool passes_gradient(Op op, size_t input) {
  if (op == Op::SoftmaxCrossEntropy) return input == 0;
  return op != Op::StopGradient && op != Op::Sign && op != Op::Floor;
}

// Marks the values that change smoothly with one of `wrt`.
std::vector<bool> dependents_of(const Graph& graph, const std::vector<Value>& wrt) {
  std::vector<bool> depends(graph.value_count());
  for (Value value : wrt) {
    if (&value.graph() != &graph || !is_float(value.dtype()))
      fail("gradients are by floats of the loss's graph");
    depends[value.id()] = true;
  }
  for (const Node& node : graph.nodes()) {
    if (!is_float(graph.type(node.outputs[0]).dtype)) continue;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (depends[node.inputs[i]] && passes_gradient(node.op, i)) depends[node.outputs[0]] = true;
    }
  }
  return depends;
}

}  // namespace

std::vector<Value> gradients(Value loss, const std::vector<Value>& wrt) {
  Graph& graph = loss.graph();
  if (!loss.shape().empty() || !is_float(loss.dtype())) {
    fail("the loss must be a float scalar, not {}; reduce it first", to_string(graph.type(loss.id())));
  }
  const std::vector<bool> depends = dependents_of(graph, wrt);
  std::vector<Value> gradient(graph.value_count());
  gradient[loss.id()] = scalar_like(loss, 1);

  for (int index = graph.producer_index(loss.id()); index >= 0; --index) {
    const ValueId output = graph.nodes()[index].outputs[0];
    if (!gradient[output]) continue;
    Backward b = {graph, graph.nodes()[index], {}, graph.value(output), gradient[output]};
    for (ValueId id : b.node.inputs) b.x.push_back(graph.value(id));
    // One node gives all three of batch norm's gradients.
    const Value joint =
        b.node.op == Op::BatchNormTraining
            ? b.coarse(Op::BatchNormTrainingGrad, {b.dy, b.x[0], b.x[1], sibling(b.y, 1), sibling(b.y, 2)})
            : Value();
    // Last input first: a kernel's gradient then comes before its layer's data gradient, which can
    // therefore overwrite what both of them read.
    for (size_t i = b.x.size(); i-- > 0;) {
      const ValueId id = b.x[i].id();
      if (!depends[id] || !passes_gradient(b.node.op, i)) continue;
      const Value term = joint ? sibling(joint, static_cast<int>(i)) : input_gradient(b, i);
      gradient[id] = gradient[id] ? gradient[id] + term : term;
    }
  }

  std::vector<Value> result;
  result.reserve(wrt.size());
  for (Value value : wrt) {
    const Value found = gradient[value.id()];
    result.push_back(found ? found : broadcast_to(scalar_like(value, 0), value.shape()));
  }
  return result;
}

}  // namespace resnet
