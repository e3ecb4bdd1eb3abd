// Convolutions, pools and their gradients: all that slide a window over images.
#include <algorithm>

#include "graph/operators/rules.h"

namespace resnet::operators {
namespace {

constexpr int kLargestWindow = 1 << 16;

void expect_window(const WindowAttrs& w) {
  const Padding& p = w.padding;
  expect(std::min({w.height, w.width, w.stride}) >= 1 && std::min({p.top, p.bottom, p.left, p.right}) >= 0 &&
             std::max({w.height, w.width, w.stride, p.top, p.bottom, p.left, p.right}) <= kLargestWindow,
         "a window and stride of 1 to 65536 and padding of 0 to 65536");
  expect(w.groups >= 1, "one group or more");
  expect(
      std::min(w.image_height, w.image_width) >= 1 && std::max(w.image_height, w.image_width) <= kLargestAxis,
      "images of a fixed size");
  if (w.image_height + p.top + p.bottom < w.height || w.image_width + p.left + p.right < w.width) {
    fail("expected the {}x{} window to fit the padded image (use larger images)", w.height, w.width);
  }
}

// The three tensors that an operator and its gradients relate.
struct WindowTypes {
  Type x, kernel, y;

  WindowTypes(const Type& first_input, const WindowAttrs& w, int64_t channels, int64_t filters)
      : x{first_input.dtype, {first_input.shape[0], w.image_height, w.image_width, channels}},
        kernel{first_input.dtype, {w.height, w.width, channels / w.groups, filters}},
        y{first_input.dtype, {first_input.shape[0], w.output_height(), w.output_width(), filters}} {
    if (channels % w.groups != 0 || filters % w.groups != 0)
      fail("expected channels and filters that {} groups divide, not {} and {}", w.groups, channels, filters);
  }
};

const WindowAttrs& checked_window(const Types& in, size_t inputs, const Attrs& attrs) {
  expect_one_float_type(in, inputs);
  for (const Type& type : in) expect(type.shape.size() == 4 && type.shape[3] > 0, "four axes, channels last");
  const auto& window = std::get<WindowAttrs>(attrs);
  expect_window(window);
  return window;
}

void expect_types(const Types& in, const Types& expected) {
  for (size_t i = 0; i < in.size(); ++i) {
    if (in[i] != expected[i]) fail("expected input {} to be {}", i + 1, to_string(expected[i]));
  }
}

Types conv_types(const Types& in, const Attrs& attrs) {
  const WindowAttrs& window = checked_window(in, 2, attrs);
  const auto [x, kernel, y] = WindowTypes(in[0], window, in[0].shape[3], in[1].shape[3]);
  expect_types(in, {x, kernel});
  return {y};
}

Types conv_input_grad_types(const Types& in, const Attrs& attrs) {
  const WindowAttrs& window = checked_window(in, 2, attrs);
  expect(in[1].shape[2] <= kLargestAxis / window.groups, "fewer channels");
  const auto [x, kernel, y] = WindowTypes(in[0], window, in[1].shape[2] * window.groups, in[0].shape[3]);
  expect_types(in, {y, kernel});
  return {x};
}

Types conv_kernel_grad_types(const Types& in, const Attrs& attrs) {
  const WindowAttrs& window = checked_window(in, 2, attrs);
  const auto [x, kernel, y] = WindowTypes(in[0], window, in[1].shape[3], in[0].shape[3]);
  expect_types(in, {y, x});
  return {kernel};
}

Value conv_gradient(const Backward& b, size_t input) {
  if (input == 0) return b.add(Op::Conv2dInputGrad, {b.dy, b.x[1]});
  return b.add(Op::Conv2dKernelGrad, {b.dy, b.x[0]});
}

WindowTypes checked_pool(const Types& in, size_t inputs, const Attrs& attrs) {
  const WindowAttrs& w = checked_window(in, inputs, attrs);
  const Padding& p = w.padding;
  expect(std::max(p.top, p.bottom) < w.height && std::max(p.left, p.right) < w.width,
         "padding smaller than the window");
  expect(w.groups == 1, "a pool without groups");
  const int64_t channels = in[0].shape[3];
  return {in[0], w, channels, channels};
}

Types pool_types(const Types& in, const Attrs& attrs) {
  const WindowTypes pool = checked_pool(in, 1, attrs);
  expect_types(in, {pool.x});
  return {pool.y};
}

Types max_pool_grad_types(const Types& in, const Attrs& attrs) {
  const WindowTypes pool = checked_pool(in, 2, attrs);
  expect_types(in, {pool.y, pool.x});
  return {pool.x};
}

Types avg_pool_grad_types(const Types& in, const Attrs& attrs) {
  const WindowTypes pool = checked_pool(in, 1, attrs);
  expect_types(in, {pool.y});
  return {pool.x};
}

Value max_pool_gradient(const Backward& b, size_t) { return b.add(Op::MaxPoolGrad, {b.dy, b.x[0]}); }
Value avg_pool_gradient(const Backward& b, size_t) { return b.add(Op::AvgPoolGrad, {b.dy}); }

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
  return add_node(op, {images},
                  window_over(images, options.size, options.size, options.stride, options.padding));
}

}  // namespace

std::vector<Operator> windows() {
  return {
      {.op = Op::Conv2d,
       .name = "conv2d",
       .attrs = WindowAttrs{},
       .types = conv_types,
       .gradient = conv_gradient,
       .precision = Precision::Half},
      {.op = Op::Conv2dInputGrad,
       .name = "conv2d_input_grad",
       .attrs = WindowAttrs{},
       .types = conv_input_grad_types,
       .precision = Precision::Half},
      {.op = Op::Conv2dKernelGrad,
       .name = "conv2d_kernel_grad",
       .attrs = WindowAttrs{},
       .types = conv_kernel_grad_types,
       .precision = Precision::Half},
      {.op = Op::MaxPool,
       .name = "max_pool",
       .attrs = WindowAttrs{},
       .types = pool_types,
       .gradient = max_pool_gradient,
       .precision = Precision::LikeActivations},
      {.op = Op::MaxPoolGrad,
       .name = "max_pool_grad",
       .attrs = WindowAttrs{},
       .types = max_pool_grad_types,
       .precision = Precision::LikeForward},
      {.op = Op::AvgPool,
       .name = "avg_pool",
       .attrs = WindowAttrs{},
       .types = pool_types,
       .gradient = avg_pool_gradient,
       .precision = Precision::LikeActivations},
      {.op = Op::AvgPoolGrad,
       .name = "avg_pool_grad",
       .attrs = WindowAttrs{},
       .types = avg_pool_grad_types,
       .precision = Precision::LikeActivations},
  };
}

}  // namespace resnet::operators

namespace resnet {

using operators::add_node;
using operators::four_axes;
using operators::pool;
using operators::window_over;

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
  WindowAttrs window = window_over(images, shape[0], shape[1], options.stride, options.padding);
  window.groups = options.groups;
  return add_node(Op::Conv2d, {images, kernel}, window);
}

Value max_pool(Value images, const PoolOptions& options) { return pool(Op::MaxPool, images, options); }
Value avg_pool(Value images, const PoolOptions& options) { return pool(Op::AvgPool, images, options); }

}  // namespace resnet
