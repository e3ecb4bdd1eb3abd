// The coarse operators: products, convolutions, pools and batch norm.
#include <algorithm>
#include <numeric>

#include "backends/xla/lowering.h"
#include "core/dtype.h"
#include "core/error.h"
#include "core/shape.h"

namespace resnet::xla {
namespace {

// By default a GPU multiplies float32 as TF32, and a TPU as bf16.
std::string precision_for(DType dtype) {
  return fmt::format("precision_config = [#stablehlo<precision {0}>, #stablehlo<precision {0}>]",
                     is_half(dtype) ? "DEFAULT" : "HIGHEST");
}

// Cells added around an image. Negative ones cut.
struct Edges {
  int64_t top, bottom, left, right;

  Shape before() const { return {0, top, left, 0}; }
  Shape after() const { return {0, bottom, right, 0}; }
};

Edges given_edges(const WindowAttrs& w) {
  return {w.padding.top, w.padding.bottom, w.padding.left, w.padding.right};
}

// The padding that the windows reach, less any rows and columns at the end that they do not.
Edges used_edges(const WindowAttrs& w) {
  const Padding& p = w.padding;
  return {p.top, (w.output_height() - 1) * w.stride + w.height - w.image_height - p.top, p.left,
          (w.output_width() - 1) * w.stride + w.width - w.image_width - p.left};
}

// Around an output spread out by the stride, these make a window of stride 1 give the image's size.
Edges transposed_edges(const WindowAttrs& w) {
  const Edges used = used_edges(w);
  return {w.height - 1 - used.top, w.height - 1 - used.bottom, w.width - 1 - used.left,
          w.width - 1 - used.right};
}

struct Convolution {
  std::string_view layout;
  Edges edges;
  int stride = 1, image_dilation = 1, kernel_dilation = 1;
  int feature_groups = 1, batch_groups = 1;
};

Ssa convolve(const Ssa& image, const Ssa& kernel, const Convolution& c, const Shape& shape) {
  return apply("convolution", {image, kernel}, shape,
               fmt::format("dimension_numbers = #stablehlo.conv<{}>, window_strides = {}, lhs_dilation = {}, "
                           "rhs_dilation = {}, padding = dense<[[{}, {}], [{}, {}]]> : tensor<2x2xi64>, "
                           "feature_group_count = {} : i64, batch_group_count = {} : i64, {}",
                           c.layout, array_text(Shape(2, c.stride)), array_text(Shape(2, c.image_dilation)),
                           array_text(Shape(2, c.kernel_dilation)), c.edges.top, c.edges.bottom, c.edges.left,
                           c.edges.right, c.feature_groups, c.batch_groups, precision_for(image.dtype())));
}

// [KH, KW, C / groups, filters] to [KH, KW, C, filters / groups].
Ssa with_groups_on_channels(const Ssa& kernel, int groups) {
  if (groups == 1) return kernel;
  const Shape& s = kernel.shape();
  const Ssa split = reshaped(kernel, {s[0], s[1], s[2], groups, s[3] / groups});
  return reshaped(permuted(split, {0, 1, 3, 2, 4}), {s[0], s[1], s[2] * groups, s[3] / groups});
}

// Both gradients take the forms that XLA recognises and hands to cuDNN's backward kernels.
Ssa convolution_input_gradient(const Ssa& dy, const Ssa& kernel, const WindowAttrs& w, const Shape& shape) {
  const Ssa flipped = apply("reverse", {kernel}, kernel.shape(), "dimensions = " + array_text({0, 1}));
  return convolve(dy, with_groups_on_channels(flipped, w.groups),
                  {.layout = "[b, 0, 1, f]x[0, 1, o, i]->[b, 0, 1, f]",
                   .edges = transposed_edges(w),
                   .image_dilation = w.stride,
                   .feature_groups = w.groups},
                  shape);
}

Ssa convolution_kernel_gradient(const Ssa& dy, const Ssa& x, const WindowAttrs& w, const Shape& shape) {
  return convolve(x, dy,
                  {.layout = "[f, 0, 1, b]x[i, 0, 1, o]->[0, 1, b, f]",
                   .edges = used_edges(w),
                   .kernel_dilation = w.stride,
                   .batch_groups = w.groups},
                  shape);
}

std::string window_text(const WindowAttrs& w, int stride, const Edges& e) {
  return fmt::format(
      "window_dimensions = {}, window_strides = {}, padding = dense<[[0, 0], [{}, {}], [{}, {}], [0, 0]]> : "
      "tensor<4x2xi64>",
      array_text({1, w.height, w.width, 1}), array_text({1, stride, stride, 1}), e.top, e.bottom, e.left,
      e.right);
}

Ssa fold_windows(const Ssa& x, const Monoid& monoid, const std::string& window, const Shape& shape) {
  return x.emitter->emit({"reduce_window",
                          {x, number_like(x, monoid.identity)},
                          {{x.dtype(), shape}},
                          window,
                          {monoid.region(x)}})[0];
}

// Pads by itself, as JAX does on processors and GPUs, where XLA has mishandled this operator's own padding.
Ssa max_pool_gradient(const Ssa& dy, const Ssa& x, const WindowAttrs& w) {
  const Edges edges = given_edges(w);
  const Ssa whole = padded(x, kMaximum.identity, edges.before(), edges.after(), {0, 0, 0, 0});
  const std::string keeps_first = x.emitter->region(
      {x.dtype(), x.dtype()}, [](const Ssas& p) { return Ssas{compare(p[0], "GE", p[1])}; });
  const Ssa scattered = x.emitter->emit({"select_and_scatter",
                                         {whole, dy, number_like(x, 0)},
                                         {whole.type},
                                         window_text(w, w.stride, {}),
                                         {keeps_first, kSum.region(x)}})[0];
  return sliced(scattered, edges.before(), x.shape());
}

// The same without a scatter. Told to be deterministic, XLA refuses select_and_scatter on a GPU, or in newer
// releases makes it a loop over single elements. Each tap of the window takes the gradients of the windows
// whose first maximum it holds.
Ssa max_pool_gradient_by_taps(const Ssa& dy, const Ssa& x, const WindowAttrs& w) {
  const Edges edges = given_edges(w);
  const Ssa whole = padded(x, kMaximum.identity, edges.before(), edges.after(), {0, 0, 0, 0});
  const Ssa maxima = fold_windows(whole, kMaximum, window_text(w, w.stride, {}), dy.shape());
  const Shape& size = whole.shape();
  const int64_t rows_spanned = (w.output_height() - 1) * w.stride + 1;
  const int64_t columns_spanned = (w.output_width() - 1) * w.stride + 1;
  const Ssa zero = number_like(widen(dy), 0);
  Ssa unclaimed = widen(dy);
  Ssa sum = zero;
  for (int64_t row = 0; row < w.height; ++row) {
    for (int64_t column = 0; column < w.width; ++column) {
      const Shape begin = {0, row, column, 0};
      const Shape end = {size[0], row + rows_spanned, column + columns_spanned, size[3]};
      const Ssa tap =
          apply("slice", {whole}, dy.shape(),
                fmt::format("start_indices = {}, limit_indices = {}, strides = {}", array_text(begin),
                            array_text(end), array_text({1, w.stride, w.stride, 1})));
      const Ssa is_maximum = compare(tap, "EQ", maxima);
      sum = sum + padded(choose(is_maximum, unclaimed, zero), 0, begin,
                         {0, size[1] - end[1], size[2] - end[2], 0}, {0, w.stride - 1, w.stride - 1, 0});
      unclaimed = choose(is_maximum, zero, unclaimed);
    }
  }
  return convert(sliced(sum, edges.before(), x.shape()), x.dtype());
}

// [OH, OW, 1]: how many cells of each window lie on the image.
Ssa cells_on_image(const WindowAttrs& w, const Ssa& like) {
  const auto overlaps = [&](const Shape& shape, int size, int before, int64_t side) {
    Tensor counts(like.dtype(), shape);
    for (int64_t i = 0; i < counts.size(); ++i) {
      const int64_t begin = i * w.stride - before;
      counts.set(i, static_cast<double>(std::min(begin + size, side) - std::max<int64_t>(begin, 0)));
    }
    return like.emitter->constant(counts);
  };
  return overlaps({w.output_height(), 1, 1}, w.height, w.padding.top, w.image_height) *
         overlaps({w.output_width(), 1}, w.width, w.padding.left, w.image_width);
}

Ssa average_pool(const Ssa& x, const WindowAttrs& w, const Shape& shape) {
  return fold_windows(x, kSum, window_text(w, w.stride, given_edges(w)), shape) / cells_on_image(w, x);
}

Ssa average_pool_gradient(const Ssa& dy, const WindowAttrs& w, const Shape& shape) {
  const Edges edges = transposed_edges(w);
  const Ssa spread = padded(dy / cells_on_image(w, dy), 0, edges.before(), edges.after(),
                            {0, w.stride - 1, w.stride - 1, 0});
  return fold_windows(spread, kSum, window_text(w, 1, {}), shape);
}

Ssa channel_sums(const Ssa& x) {
  Shape axes(x.shape().size() - 1);
  std::iota(axes.begin(), axes.end(), 0);
  return fold(x, kSum, axes);
}

double share_of_channel(const Ssa& x) {
  return static_cast<double>(x.shape().back()) / static_cast<double>(element_count(x.shape()));
}

// The mean of squares comes from the same pass over `x` as the mean, but cancels when the mean dwarfs the
// deviation. Half-precision data has then lost the deviation anyway; wider data gets a second pass.
Ssa channel_variance(const Ssa& x, const Ssa& mean) {
  const Ssa deviations = is_half(x.dtype()) ? widen(x) : x - mean;
  const Ssa squares = channel_sums(deviations * deviations) * share_of_channel(x);
  return is_half(x.dtype()) ? elementwise("maximum", {squares - mean * mean, number_like(mean, 0)}) : squares;
}

Ssa inverse_deviation(const Ssa& variance, double epsilon) {
  return elementwise("rsqrt", {variance + number_like(variance, epsilon)});
}

// `in` begins with x, gamma and beta.
Ssa normalized(const Ssas& in, const Ssa& mean, const Ssa& variance, double epsilon) {
  return convert((widen(in[0]) - mean) * (in[1] * inverse_deviation(variance, epsilon)) + in[2],
                 in[0].dtype());
}

Ssas norm_gradients(const Ssas& in, double epsilon) {
  const Ssa dy = widen(in[0]);
  const Ssa centred = widen(in[1]) - in[3];
  const Ssa inverse = inverse_deviation(in[4], epsilon);
  const Ssa dbeta = channel_sums(dy);
  const Ssa dgamma = channel_sums(dy * centred) * inverse;
  const double share = share_of_channel(dy);
  const Ssa dx = (dy - dbeta * share - centred * (dgamma * inverse * share)) * (in[2] * inverse);
  return {convert(dx, in[0].dtype()), dgamma, dbeta};
}

}  // namespace

Ssa lower_matmul(const MatMulAttrs& attrs, const Ssas& in, const Type& result) {
  const size_t row = result.shape.size() - 2;
  const size_t column = row + 1;
  std::vector<std::string> leading(row);
  for (size_t axis = 0; axis < row; ++axis) leading[axis] = std::to_string(axis);
  const std::string batching =
      leading.empty() ? ""
                      : fmt::format("lhs_batching_dimensions = [{0}], rhs_batching_dimensions = [{0}], ",
                                    joined(leading));
  const std::string attributes = fmt::format(
      "dot_dimension_numbers = #stablehlo.dot<{}lhs_contracting_dimensions = [{}], "
      "rhs_contracting_dimensions = [{}]>, {}",
      batching, attrs.transpose_a ? row : column, attrs.transpose_b ? column : row,
      precision_for(result.dtype));
  const Type sums = {is_half(result.dtype) ? DType::F32 : result.dtype, result.shape};
  return convert(in[0].emitter->emit({"dot_general", in, {sums}, attributes})[0], result.dtype);
}

Ssa lower_window(const Node& node, const Ssas& in, const Type& result, const ModuleOptions& options) {
  const auto& w = node.as<WindowAttrs>();
  switch (node.op) {
    case Op::Conv2d:
      return convolve(in[0], in[1],
                      {.layout = "[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]",
                       .edges = given_edges(w),
                       .stride = w.stride,
                       .feature_groups = w.groups},
                      result.shape);
    case Op::Conv2dInputGrad: return convolution_input_gradient(in[0], in[1], w, result.shape);
    case Op::Conv2dKernelGrad: return convolution_kernel_gradient(in[0], in[1], w, result.shape);
    case Op::MaxPool:
      return fold_windows(in[0], kMaximum, window_text(w, w.stride, given_edges(w)), result.shape);
    case Op::MaxPoolGrad:
      return options.deterministic ? max_pool_gradient_by_taps(in[0], in[1], w)
                                   : max_pool_gradient(in[0], in[1], w);
    case Op::AvgPool: return convert(average_pool(widen(in[0]), w, result.shape), result.dtype);
    case Op::AvgPoolGrad: return convert(average_pool_gradient(widen(in[0]), w, result.shape), result.dtype);
    default: fail("{} slides no window", name_of(node.op));
  }
}

Ssas lower_norm(const Node& node, const Ssas& in) {
  const double epsilon = node.as<NormAttrs>().epsilon;
  if (node.op == Op::BatchNormInference) return {normalized(in, in[3], in[4], epsilon)};
  if (node.op == Op::BatchNormTrainingGrad) return norm_gradients(in, epsilon);
  const Ssa mean = channel_sums(widen(in[0])) * share_of_channel(in[0]);
  const Ssa variance = channel_variance(in[0], mean);
  return {normalized(in, mean, variance, epsilon), mean, variance};
}

}  // namespace resnet::xla
