// Sums and maxima along axes, the k largest, and the sum over replicas.
#include <algorithm>
#include <numeric>

#include "graph/operators/rules.h"

namespace resnet::operators {
namespace {

Types reduction_types(const Types& in, const Attrs& attrs) {
  const std::vector<int>& axes = std::get<AxesAttrs>(attrs).axes;
  expect_one_float_type(in, 1);
  Type result = in[0];
  int limit = static_cast<int>(result.shape.size());
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    expect(*axis >= 0 && *axis < limit, "distinct axes within the rank");
    result.shape.erase(result.shape.begin() + *axis);
    limit = *axis;
  }
  return {result};
}

// `shape` with the reduced axes kept, at size one.
Shape kept_shape(Shape shape, const std::vector<int>& axes) {
  for (int axis : axes) shape[axis] = 1;
  return shape;
}

Value sum_gradient(const Backward& b, size_t) {
  const std::vector<int>& axes = b.node.as<AxesAttrs>().axes;
  return broadcast_to(reshape(b.dy, kept_shape(b.x[0].shape(), axes)), b.x[0].shape());
}

// Tied maxima share the gradient.
Value max_gradient(const Backward& b, size_t) {
  const std::vector<int>& axes = b.node.as<AxesAttrs>().axes;
  if (axes.empty()) return b.dy;
  const Shape kept = kept_shape(b.x[0].shape(), axes);
  const Value dy = reshape(b.dy, kept);
  const Value winners = cast(equal(b.x[0], reshape(b.y, kept)), dy.dtype());
  return winners * (dy / reduce_sum(winners, axes, true));
}

Types top_k_types(const Types& in, const Attrs& attrs) {
  const int64_t k = std::get<CountAttrs>(attrs).count;
  expect_one_float_type(in, 1);
  Shape shape = in[0].shape;
  if (shape.empty() || k < 1 || k > shape.back()) fail("expected a last axis that holds k = {}", k);
  shape.back() = k;
  return {{in[0].dtype, shape}, {DType::I32, shape}};
}

Value top_k_gradient(const Backward& b, size_t) {
  Shape column = b.y.shape();
  column.push_back(1);
  const Value places = cast(one_hot(sibling(b.y, 1), b.x[0].shape().back()), b.y.dtype());
  return reduce_sum(places * reshape(b.dy, column), {-2});
}

Value all_reduce_gradient(const Backward& b, size_t) { return all_reduce(b.dy); }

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
  const Value reduced = add_node(op, {x}, AxesAttrs{axes});
  return keep_dims ? reshape(reduced, kept_shape(x.shape(), axes)) : reduced;
}

}  // namespace

std::vector<Operator> reductions() {
  return {
      {.op = Op::ReduceSum,
       .name = "reduce_sum",
       .attrs = AxesAttrs{},
       .types = reduction_types,
       .gradient = sum_gradient},
      {.op = Op::ReduceMax,
       .name = "reduce_max",
       .attrs = AxesAttrs{},
       .types = reduction_types,
       .gradient = max_gradient},
      {.op = Op::TopK,
       .name = "top_k",
       .attrs = CountAttrs{},
       .types = top_k_types,
       .gradient = top_k_gradient},
      {.op = Op::AllReduce,
       .name = "all_reduce",
       .types = unary_float_types,
       .gradient = all_reduce_gradient},
  };
}

}  // namespace resnet::operators

namespace resnet {

using operators::add_node;
using operators::reduce;
using operators::resolved_axes;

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

TopK top_k(Value x, int64_t k) {
  const Value values = add_node(Op::TopK, {x}, CountAttrs{k});
  return {values, sibling(values, 1)};
}

Value all_reduce(Value x) { return add_node(Op::AllReduce, {x}); }

}  // namespace resnet
