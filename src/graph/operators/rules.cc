#include "graph/operators/rules.h"

namespace resnet::operators {

Value add_node(Op op, const Values& inputs, Attrs attrs) {
  if (inputs.empty()) fail("{} needs at least one input", name_of(op));
  return inputs[0].graph().add(op, inputs, std::move(attrs));
}

int resolved_axis(Value x, int axis) {
  const int rank = static_cast<int>(x.shape().size());
  if (axis < -rank || axis >= rank) fail("axis {} is outside the shape {}", axis, to_string(x.shape()));
  return axis < 0 ? axis + rank : axis;
}

void expect(bool holds, const char* expectation) {
  if (!holds) fail("expected {}", expectation);
}

void expect_inputs(const Types& in, size_t count) {
  if (in.size() != count) fail("expected {} inputs", count);
}

void expect_one_float_type(const Types& in, size_t count) {
  expect_inputs(in, count);
  for (const Type& type : in) expect(is_float(type.dtype) && type.dtype == in[0].dtype, "floats of one type");
}

void expect_valid_shape(const Shape& shape) {
  constexpr size_t kMostAxes = 8;
  expect(shape.size() <= kMostAxes, "at most 8 axes");
  for (int64_t size : shape) {
    if (size < 1 && size != kBatch) fail("expected positive sizes, not {}", to_string(shape));
  }
  symbolic_size(shape);  // throws if there are too many elements
}

Types unary_float_types(const Types& in, const Attrs&) {
  expect_one_float_type(in, 1);
  return in;
}

Types unary_gradient_types(const Types& in, const Attrs&) {
  expect_one_float_type(in, 2);
  expect(in[0] == in[1], "equal shapes");
  return {in[0]};
}

Type checked_channel_type(const Types& in, size_t activations, size_t vectors, const Attrs& attrs) {
  expect_inputs(in, activations + vectors);
  const Type& x = in[0];
  expect(is_float(x.dtype) && x.shape.size() >= 2 && x.shape.back() > 0, "floats with channels last");
  expect(std::get<NormAttrs>(attrs).epsilon > 0, "a positive epsilon");
  Type channel = {is_half(x.dtype) ? DType::F32 : x.dtype, {x.shape.back()}};
  for (size_t i = 1; i < in.size(); ++i) {
    const Type& expected = i < activations ? x : channel;
    if (in[i] != expected) fail("expected input {} to be {}", i + 1, to_string(expected));
  }
  return channel;
}

std::pair<int64_t, int64_t> symbolic_size(Shape shape) {
  const auto symbols = static_cast<int64_t>(std::erase(shape, kBatch));
  return {symbols, element_count(shape)};
}

Shape broadcast_shapes(Shape a, Shape b) {
  if (a.size() < b.size()) std::swap(a, b);
  b.insert(b.begin(), a.size() - b.size(), 1);
  for (size_t i = 0; i < a.size(); ++i) {
    expect(a[i] == b[i] || a[i] == 1 || b[i] == 1, "shapes that broadcast");
    if (a[i] == 1) a[i] = b[i];
  }
  return a;
}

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

Value widened(Value x) { return is_half(x.dtype()) ? cast(x, DType::F32) : x; }

}  // namespace resnet::operators
