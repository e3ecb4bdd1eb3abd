// What each operator accepts and gives. Attributes may come from a file, so none is trusted.
#include <algorithm>

#include "core/dtype.h"
#include "core/error.h"
#include "core/shape.h"
#include "graph/node.h"

namespace resnet {
namespace {

using Types = std::vector<Type>;

constexpr size_t kMostAxes = 8;
constexpr int64_t kLargestAxis = int64_t{1} << 40;
constexpr int kLargestWindow = 1 << 16;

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

// The number of kBatch axes, and the product of the others.
std::pair<int64_t, int64_t> symbolic_size(Shape shape) {
  const auto symbols = static_cast<int64_t>(std::erase(shape, kBatch));
  return {symbols, element_count(shape)};
}

void expect_sane(const Shape& shape) {
  expect(shape.size() <= kMostAxes, "at most 8 axes");
  for (int64_t size : shape) {
    if (size < 1 && size != kBatch) fail("expected positive sizes, not {}", to_string(shape));
  }
  symbolic_size(shape);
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

Type binary_type(Op op, const Types& in) {
  expect_inputs(in, 2);
  expect(in[0].dtype == in[1].dtype, "one element type (cast one side)");
  const bool compares = op == Op::Equal || op == Op::Less || op == Op::LessEqual;
  const bool takes_integers = op != Op::Div && op != Op::Pow;
  expect(compares || is_float(in[0].dtype) || (takes_integers && in[0].dtype == DType::I32),
         takes_integers ? "floats or I32 (cast first)" : "floats (cast first)");
  return {compares ? DType::Bool : in[0].dtype, broadcast_shapes(in[0].shape, in[1].shape)};
}

Type reduced_type(const Type& x, const std::vector<int>& axes) {
  Type result = x;
  int limit = static_cast<int>(x.shape.size());
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    expect(*axis >= 0 && *axis < limit, "distinct axes within the rank");
    result.shape.erase(result.shape.begin() + *axis);
    limit = *axis;
  }
  return result;
}

Type transposed_type(const Type& x, const std::vector<int>& axes) {
  expect(axes.size() == x.shape.size(), "a permutation of the axes");
  Type result = x;
  for (size_t i = 0; i < axes.size(); ++i) {
    expect(std::ranges::count(axes, static_cast<int>(i)) == 1, "a permutation of the axes");
  }
  for (size_t i = 0; i < axes.size(); ++i) result.shape[i] = x.shape[axes[i]];
  return result;
}

Type sliced_type(const Type& x, const SliceAttrs& slice) {
  expect(slice.begin.size() == x.shape.size() && slice.size.size() == x.shape.size(),
         "a begin and a size for each axis");
  for (size_t i = 0; i < x.shape.size(); ++i) {
    const bool whole = slice.begin[i] == 0 && slice.size[i] == x.shape[i];
    const bool inside =
        slice.begin[i] >= 0 && slice.size[i] > 0 && slice.begin[i] <= x.shape[i] - slice.size[i];
    if (!whole && !inside) {
      fail("expected a slice inside the tensor, not {} from {}", to_string(slice.size),
           to_string(slice.begin));
    }
  }
  return {x.dtype, slice.size};
}

Type padded_type(Type x, const PadAttrs& pad) {
  expect(pad.before.size() == x.shape.size() && pad.after.size() == x.shape.size(), "padding for each axis");
  for (size_t i = 0; i < x.shape.size(); ++i) {
    const int64_t most = x.shape[i] == kBatch ? 0 : kLargestAxis;
    expect(std::min(pad.before[i], pad.after[i]) >= 0 && std::max(pad.before[i], pad.after[i]) <= most,
           "padding of zero or more, and none on the batch axis");
    x.shape[i] += pad.before[i] + pad.after[i];
  }
  return x;
}

Type concatenated_type(const Types& in, int64_t axis) {
  expect(!in.empty() && axis >= 0 && axis < std::ssize(in[0].shape), "parts, and an axis within their rank");
  Type result = in[0];
  result.shape[axis] = 0;
  for (Type part : in) {
    expect(part.shape.size() == result.shape.size(), "parts of one rank");
    const int64_t size = std::exchange(part.shape[axis], result.shape[axis]);
    expect(size != kBatch && part == result, "parts that differ only along the axis, which is not the batch");
    result.shape[axis] += size;
  }
  return result;
}

Type product_type(const Types& in, const MatMulAttrs& attrs) {
  expect_one_float_type(in, 2);
  Shape a = in[0].shape;
  Shape b = in[1].shape;
  expect(a.size() == 2 && b.size() == 2, "two matrices");
  if (attrs.transpose_a) std::swap(a[0], a[1]);
  if (attrs.transpose_b) std::swap(b[0], b[1]);
  expect(a[1] == b[0], "equal inner sizes");
  return {in[0].dtype, {a[0], b[1]}};
}

void expect_window(const WindowAttrs& w, bool pools) {
  const Padding& p = w.padding;
  expect(std::min({w.height, w.width, w.stride}) >= 1 && std::min({p.top, p.bottom, p.left, p.right}) >= 0 &&
             std::max({w.height, w.width, w.stride, p.top, p.bottom, p.left, p.right}) <= kLargestWindow,
         "a window and stride of 1 to 65536 and padding of 0 to 65536");
  expect(
      std::min(w.image_height, w.image_width) >= 1 && std::max(w.image_height, w.image_width) <= kLargestAxis,
      "images of a fixed size");
  if (w.image_height + p.top + p.bottom < w.height || w.image_width + p.left + p.right < w.width) {
    fail("expected the {}x{} window to fit the padded image (use larger images)", w.height, w.width);
  }
  expect(!pools || (std::max(p.top, p.bottom) < w.height && std::max(p.left, p.right) < w.width),
         "padding smaller than the window");
}

// Convolutions, pools and their gradients all relate the same three tensors.
Type window_type(Op op, const Types& in, const WindowAttrs& w) {
  const bool convolves = op == Op::Conv2d || op == Op::Conv2dInputGrad || op == Op::Conv2dKernelGrad;
  expect_one_float_type(in, convolves || op == Op::MaxPoolGrad ? 2 : 1);
  for (const Type& type : in) expect(type.shape.size() == 4 && type.shape[3] > 0, "four axes, channels last");
  expect_window(w, !convolves);
  int64_t channels = in[0].shape[3];
  int64_t filters = channels;
  if (op == Op::Conv2d) filters = in[1].shape[3];
  if (op == Op::Conv2dInputGrad) channels = in[1].shape[2];
  if (op == Op::Conv2dKernelGrad) channels = in[1].shape[3];
  const Type x = {in[0].dtype, {in[0].shape[0], w.image_height, w.image_width, channels}};
  const Type y = {in[0].dtype, {in[0].shape[0], w.output_height(), w.output_width(), filters}};
  const Type kernel = {in[0].dtype, {w.height, w.width, channels, filters}};
  const auto match = [&](const Types& expected, const Type& result) {
    for (size_t i = 0; i < in.size(); ++i) {
      if (in[i] != expected[i]) fail("expected input {} to be {}", i + 1, to_string(expected[i]));
    }
    return result;
  };
  switch (op) {
    case Op::Conv2d: return match({x, kernel}, y);
    case Op::Conv2dInputGrad: return match({y, kernel}, x);
    case Op::Conv2dKernelGrad: return match({y, x}, kernel);
    case Op::MaxPoolGrad:
    case Op::AvgPoolGrad: return match({y, x}, x);
    default: return match({x}, y);
  }
}

Types norm_types(Op op, const Types& in, const NormAttrs& attrs) {
  expect_inputs(in, op == Op::BatchNormTraining ? 3 : 5);
  const Type& x = in[0];
  expect(is_float(x.dtype) && x.shape.size() >= 2 && x.shape.back() > 0, "floats with channels last");
  expect(attrs.epsilon > 0, "a positive epsilon");
  const Type channel = {is_half(x.dtype) ? DType::F32 : x.dtype, {x.shape.back()}};
  for (size_t i = 1; i < in.size(); ++i) {
    const Type& expected = op == Op::BatchNormTrainingGrad && i == 1 ? x : channel;
    if (in[i] != expected) fail("expected input {} to be {}", i + 1, to_string(expected));
  }
  if (op == Op::BatchNormInference) return {x};
  return {x, channel, channel};
}

Type shaping_type(Op op, const Type& x, const Attrs& attrs) {
  switch (op) {
    case Op::Transpose: return transposed_type(x, std::get<AxesAttrs>(attrs).axes);
    case Op::Slice: return sliced_type(x, std::get<SliceAttrs>(attrs));
    case Op::Pad: return padded_type(x, std::get<PadAttrs>(attrs));
    default: break;
  }
  const Shape& shape = std::get<ShapeAttrs>(attrs).shape;
  expect_sane(shape);
  const bool fits = op == Op::Reshape ? symbolic_size(shape) == symbolic_size(x.shape)
                                      : broadcast_shapes(x.shape, shape) == shape;
  if (!fits) fail("expected a tensor that can become {}", to_string(shape));
  return {x.dtype, shape};
}

Types output_types(Op op, const Types& in, const Attrs& attrs) {
  switch (op) {
    case Op::Input:
    case Op::Variable: {
      const auto& leaf = std::get<LeafAttrs>(attrs);
      expect_inputs(in, 0);
      expect(!leaf.name.empty(), "a name");
      expect(op == Op::Input || !has_batch(leaf.type.shape), "a size that does not depend on the batch");
      return {leaf.type};
    }
    case Op::Constant: {
      const Tensor& value = std::get<ConstantAttrs>(attrs).value;
      expect_inputs(in, 0);
      return {{value.dtype(), value.shape()}};
    }
    case Op::BatchSize: expect_inputs(in, 0); return {{DType::F32, {}}};
    case Op::Neg:
    case Op::Abs:
    case Op::Sign:
    case Op::Floor:
    case Op::Exp:
    case Op::Log:
    case Op::Sqrt:
    case Op::Rsqrt:
    case Op::Tanh:
    case Op::Sigmoid:
    case Op::Relu:
    case Op::AllReduce: expect_one_float_type(in, 1); return in;
    case Op::IsFinite: expect_one_float_type(in, 1); return {{DType::Bool, in[0].shape}};
    case Op::StopGradient: expect_inputs(in, 1); return in;
    case Op::Add:
    case Op::Sub:
    case Op::Mul:
    case Op::Div:
    case Op::Max:
    case Op::Min:
    case Op::Pow:
    case Op::Equal:
    case Op::Less:
    case Op::LessEqual: return {binary_type(op, in)};
    case Op::Select:
      expect_inputs(in, 3);
      expect(in[0].dtype == DType::Bool && in[1].dtype == in[2].dtype, "a Bool and two values of one type");
      return {{in[1].dtype, broadcast_shapes(in[0].shape, broadcast_shapes(in[1].shape, in[2].shape))}};
    case Op::ReluGrad:
      expect_one_float_type(in, 2);
      expect(in[0] == in[1], "equal shapes");
      return {in[0]};
    case Op::Cast: expect_inputs(in, 1); return {{std::get<CastAttrs>(attrs).dtype, in[0].shape}};
    case Op::ReduceSum:
    case Op::ReduceMax:
      expect_one_float_type(in, 1);
      return {reduced_type(in[0], std::get<AxesAttrs>(attrs).axes)};
    case Op::Reshape:
    case Op::Broadcast:
    case Op::Transpose:
    case Op::Slice:
    case Op::Pad: expect_inputs(in, 1); return {shaping_type(op, in[0], attrs)};
    case Op::Concat: return {concatenated_type(in, std::get<CountAttrs>(attrs).count)};
    case Op::OneHot: {
      const int64_t depth = std::get<CountAttrs>(attrs).count;
      expect_inputs(in, 1);
      expect(in[0].dtype == DType::I32 && depth > 0, "I32 indices and a positive depth");
      Shape shape = in[0].shape;
      shape.push_back(depth);
      return {{DType::F32, shape}};
    }
    case Op::TopK: {
      const int64_t k = std::get<CountAttrs>(attrs).count;
      expect_one_float_type(in, 1);
      Shape shape = in[0].shape;
      if (shape.empty() || k < 1 || k > shape.back()) fail("expected a last axis that holds k = {}", k);
      shape.back() = k;
      return {{in[0].dtype, shape}, {DType::I32, shape}};
    }
    case Op::MatMul: return {product_type(in, std::get<MatMulAttrs>(attrs))};
    case Op::Conv2d:
    case Op::Conv2dInputGrad:
    case Op::Conv2dKernelGrad:
    case Op::MaxPool:
    case Op::MaxPoolGrad:
    case Op::AvgPool:
    case Op::AvgPoolGrad: return {window_type(op, in, std::get<WindowAttrs>(attrs))};
    case Op::BatchNormTraining:
    case Op::BatchNormTrainingGrad:
    case Op::BatchNormInference: return norm_types(op, in, std::get<NormAttrs>(attrs));
    case Op::SoftmaxCrossEntropy:
      expect_one_float_type(in, 2);
      expect(in[0] == in[1] && in[0].shape.size() == 2, "logits and targets of one shape, [N, classes]");
      return {{in[0].dtype, {in[0].shape[0]}}};
    case Op::RandomUniform: {
      expect_inputs(in, 2);
      expect(in[0] == Type{DType::I32, {2}} && in[1].dtype == DType::I32 && in[1].shape.size() == 1,
             "a key I32[2] and row numbers I32[n]");
      Shape shape = std::get<RandomAttrs>(attrs).shape;
      expect(element_count(shape) <= UINT32_MAX, "rows of under 2^32 elements");
      shape.insert(shape.begin(), in[1].shape[0]);
      return {{DType::F32, shape}};
    }
  }
  fail("expected a known operator");
}

}  // namespace

std::vector<Type> infer_types(Op op, const std::vector<Type>& inputs, const Attrs& attrs) {
  try {
    expect(attrs.index() == attrs_for(op).index(), "this operator's attributes");
    Types outputs = output_types(op, inputs, attrs);
    for (const Type& type : outputs) {
      expect_sane(type.shape);
      expect(type.dtype != DType::I64, "a type other than I64, which devices do not compute in");
    }
    return outputs;
  } catch (const Error& error) {
    std::string received;
    for (const Type& type : inputs) received += (received.empty() ? "" : ", ") + to_string(type);
    fail("{}({}): {}", name_of(op), received, error.what());
  }
}

}  // namespace resnet
