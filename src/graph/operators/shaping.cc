// The operators that move elements without computing on them, and one-hot coding.
#include <algorithm>
#include <numeric>

#include "graph/operators/rules.h"

namespace resnet::operators {
namespace {

const Type& only_input(const Types& in) {
  expect_inputs(in, 1);
  return in[0];
}

Types reshape_types(const Types& in, const Attrs& attrs) {
  const Type& x = only_input(in);
  const Shape& shape = std::get<ShapeAttrs>(attrs).shape;
  expect_valid_shape(shape);
  if (symbolic_size(shape) != symbolic_size(x.shape))
    fail("expected a tensor that can become {}", to_string(shape));
  return {{x.dtype, shape}};
}

Value reshape_gradient(const Backward& b, size_t) { return reshape(b.dy, b.x[0].shape()); }

Types broadcast_types(const Types& in, const Attrs& attrs) {
  const Type& x = only_input(in);
  const Shape& shape = std::get<ShapeAttrs>(attrs).shape;
  expect_valid_shape(shape);
  if (broadcast_shapes(x.shape, shape) != shape)
    fail("expected a tensor that can become {}", to_string(shape));
  return {{x.dtype, shape}};
}

Value broadcast_gradient(const Backward& b, size_t) { return sum_to(b.dy, b.x[0]); }

Types transpose_types(const Types& in, const Attrs& attrs) {
  const Type& x = only_input(in);
  const std::vector<int>& axes = std::get<AxesAttrs>(attrs).axes;
  expect(axes.size() == x.shape.size(), "a permutation of the axes");
  for (int axis = 0; axis < std::ssize(axes); ++axis)
    expect(std::ranges::count(axes, axis) == 1, "a permutation of the axes");
  Type result = x;
  for (size_t i = 0; i < axes.size(); ++i) result.shape[i] = x.shape[axes[i]];
  return {result};
}

Value transpose_gradient(const Backward& b, size_t) {
  const std::vector<int>& axes = b.node.as<AxesAttrs>().axes;
  std::vector<int> inverse(axes.size());
  for (int i = 0; i < std::ssize(axes); ++i) inverse[axes[i]] = i;
  return transpose(b.dy, inverse);
}

Types slice_types(const Types& in, const Attrs& attrs) {
  const Type& x = only_input(in);
  const auto& [begin, size] = std::get<SliceAttrs>(attrs);
  expect(begin.size() == x.shape.size() && size.size() == x.shape.size(), "a begin and a size for each axis");
  for (size_t i = 0; i < x.shape.size(); ++i) {
    const bool whole = begin[i] == 0 && size[i] == x.shape[i];
    const bool inside = begin[i] >= 0 && size[i] > 0 && begin[i] <= x.shape[i] - size[i];
    if (!whole && !inside)
      fail("expected a slice inside the tensor, not {} from {}", to_string(size), to_string(begin));
  }
  return {{x.dtype, size}};
}

Value slice_gradient(const Backward& b, size_t) {
  const auto& [begin, size] = b.node.as<SliceAttrs>();
  Shape after = b.x[0].shape();
  for (size_t i = 0; i < after.size(); ++i) after[i] -= begin[i] + size[i];
  return pad(b.dy, begin, after);
}

Types pad_types(const Types& in, const Attrs& attrs) {
  Type x = only_input(in);
  const auto& [before, after] = std::get<PadAttrs>(attrs);
  expect(before.size() == x.shape.size() && after.size() == x.shape.size(), "padding for each axis");
  for (size_t i = 0; i < x.shape.size(); ++i) {
    const int64_t most = x.shape[i] == kBatch ? 0 : kLargestAxis;
    expect(std::min(before[i], after[i]) >= 0 && std::max(before[i], after[i]) <= most,
           "padding of zero or more, and none on the batch axis");
    x.shape[i] += before[i] + after[i];
  }
  return {x};
}

Value pad_gradient(const Backward& b, size_t) {
  return slice(b.dy, b.node.as<PadAttrs>().before, b.x[0].shape());
}

Types concat_types(const Types& in, const Attrs& attrs) {
  const int64_t axis = std::get<CountAttrs>(attrs).count;
  expect(!in.empty() && axis >= 0 && axis < std::ssize(in[0].shape), "parts, and an axis within their rank");
  Type result = in[0];
  result.shape[axis] = 0;
  for (Type part : in) {
    expect(part.shape.size() == result.shape.size(), "parts of one rank");
    const int64_t size = std::exchange(part.shape[axis], result.shape[axis]);
    expect(size != kBatch && part == result, "parts that differ only along the axis, which is not the batch");
    result.shape[axis] += size;
  }
  return {result};
}

Value concat_gradient(const Backward& b, size_t input) {
  const int64_t axis = b.node.as<CountAttrs>().count;
  Shape begin(b.y.shape().size(), 0);
  for (size_t i = 0; i < input; ++i) begin[axis] += b.x[i].shape()[axis];
  return slice(b.dy, begin, b.x[input].shape());
}

Types one_hot_types(const Types& in, const Attrs& attrs) {
  const Type& indices = only_input(in);
  const int64_t depth = std::get<CountAttrs>(attrs).count;
  expect(indices.dtype == DType::I32 && depth > 0, "I32 indices and a positive depth");
  Shape shape = indices.shape;
  shape.push_back(depth);
  return {{DType::F32, shape}};
}

Values decompose_one_hot(const Values& in, const Attrs& attrs) {
  const Value indices = in[0];
  Tensor places(DType::I32, {std::get<CountAttrs>(attrs).count});
  std::iota(places.values<int32_t>().begin(), places.values<int32_t>().end(), 0);
  Shape column = indices.shape();
  column.push_back(1);
  return {cast(equal(reshape(indices, column), indices.graph().constant(places)), DType::F32)};
}

}  // namespace

std::vector<Operator> shaping() {
  return {
      {.op = Op::Reshape,
       .name = "reshape",
       .attrs = ShapeAttrs{},
       .types = reshape_types,
       .gradient = reshape_gradient,
       .precision = Precision::LikeActivations},
      {.op = Op::Broadcast,
       .name = "broadcast",
       .attrs = ShapeAttrs{},
       .types = broadcast_types,
       .gradient = broadcast_gradient},
      {.op = Op::Transpose,
       .name = "transpose",
       .attrs = AxesAttrs{},
       .types = transpose_types,
       .gradient = transpose_gradient,
       .precision = Precision::LikeActivations},
      {.op = Op::Slice,
       .name = "slice",
       .attrs = SliceAttrs{},
       .types = slice_types,
       .gradient = slice_gradient,
       .precision = Precision::LikeActivations},
      {.op = Op::Pad,
       .name = "pad",
       .attrs = PadAttrs{},
       .types = pad_types,
       .gradient = pad_gradient,
       .precision = Precision::LikeActivations},
      {.op = Op::Concat,
       .name = "concat",
       .attrs = CountAttrs{},
       .types = concat_types,
       .gradient = concat_gradient,
       .precision = Precision::LikeActivations},
      {.op = Op::OneHot,
       .name = "one_hot",
       .attrs = CountAttrs{},
       .types = one_hot_types,
       .decomposition = decompose_one_hot,
       .precision = Precision::Float32},
  };
}

}  // namespace resnet::operators

namespace resnet {

using operators::add_node;
using operators::resolved_axis;

Value reshape(Value x, const Shape& shape) {
  return x.shape() == shape ? x : add_node(Op::Reshape, {x}, ShapeAttrs{shape});
}

Value broadcast_to(Value x, const Shape& shape) {
  return x.shape() == shape ? x : add_node(Op::Broadcast, {x}, ShapeAttrs{shape});
}

Value transpose(Value x, const std::vector<int>& permutation) {
  std::vector<int> axes = permutation;
  for (int& axis : axes) axis = resolved_axis(x, axis);
  return add_node(Op::Transpose, {x}, AxesAttrs{axes});
}

Value slice(Value x, const Shape& begin, const Shape& size) {
  return add_node(Op::Slice, {x}, SliceAttrs{begin, size});
}

Value pad(Value x, const Shape& before, const Shape& after) {
  return add_node(Op::Pad, {x}, PadAttrs{before, after});
}

Value concat(const std::vector<Value>& parts, int axis) {
  return add_node(Op::Concat, parts, CountAttrs{parts.empty() ? 0 : resolved_axis(parts[0], axis)});
}

Value one_hot(Value indices, int64_t depth) { return add_node(Op::OneHot, {indices}, CountAttrs{depth}); }

}  // namespace resnet
