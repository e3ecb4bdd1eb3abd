// The coarse operators: products, convolutions, pools, batch norm and the loss.
#include <algorithm>
#include <cmath>

#include "backends/reference/kernels.h"

namespace resnet::reference {
namespace {

// A cell of a window that lies on the image: its pixel in [N * H * W], and its place in [KH * KW].
struct Tap {
  int64_t pixel, cell;
};
using Window = std::vector<Tap>;

// The window of each output pixel, with its taps in row order.
std::vector<Window> windows_of(const WindowAttrs& w, int64_t images) {
  std::vector<Window> windows;
  for (int64_t n = 0; n < images; ++n) {
    for (int64_t out_row = 0; out_row < w.output_height(); ++out_row) {
      for (int64_t out_column = 0; out_column < w.output_width(); ++out_column) {
        Window& window = windows.emplace_back();
        for (int64_t cell = 0; cell < int64_t{w.height} * w.width; ++cell) {
          const int64_t row = out_row * w.stride - w.padding.top + cell / w.width;
          const int64_t column = out_column * w.stride - w.padding.left + cell % w.width;
          if (row < 0 || row >= w.image_height || column < 0 || column >= w.image_width) continue;
          window.push_back({(n * w.image_height + row) * w.image_width + column, cell});
        }
      }
    }
  }
  return windows;
}

// Calls visit(x, kernel, y) with the flat indices of each term y += x * kernel of a convolution.
template <class Visit>
void for_each_term(const std::vector<Window>& windows, const Shape& kernel, int groups, const Visit& visit) {
  const int64_t channels = kernel[2];  // of one group
  const int64_t filters = kernel[3];
  for (int64_t pixel = 0; pixel < std::ssize(windows); ++pixel) {
    for (const Tap tap : windows[pixel]) {
      for (int64_t c = 0; c < channels; ++c) {
        for (int64_t f = 0; f < filters; ++f) {
          const int64_t group = f / (filters / groups);
          visit((tap.pixel * groups + group) * channels + c, (tap.cell * channels + c) * filters + f,
                pixel * filters + f);
        }
      }
    }
  }
}

// The flat index of the first maximum of a window in one channel, or of its first NaN.
int64_t winner(const Window& window, const Array& x, int64_t channel) {
  int64_t best = window[0].pixel * x.shape[3] + channel;
  for (const Tap tap : window) {
    const int64_t index = tap.pixel * x.shape[3] + channel;
    if (!std::isnan(x[best]) && !(x[index] <= x[best])) best = index;
  }
  return best;
}

void pool(Op op, const std::vector<Window>& windows, const Operands& in, Array& out) {
  const int64_t channels = out.shape[3];
  for (int64_t y = 0; y < std::ssize(windows) * channels; ++y) {
    const Window& window = windows[y / channels];
    const int64_t channel = y % channels;
    if (op == Op::MaxPool) out[y] = in[0][winner(window, in[0], channel)];
    if (op == Op::MaxPoolGrad) out[winner(window, in[1], channel)] += in[0][y];
    for (const Tap tap : window) {
      const int64_t x = tap.pixel * channels + channel;
      if (op == Op::AvgPool) out[y] += in[0][x] / static_cast<double>(window.size());
      if (op == Op::AvgPoolGrad) out[x] += in[0][y] / static_cast<double>(window.size());
    }
  }
}

void channel_moments(const Array& x, Array& mean, Array& variance) {
  const int64_t channels = mean.size();
  const double count = static_cast<double>(x.size()) / static_cast<double>(channels);
  for (int64_t i = 0; i < x.size(); ++i) mean[i % channels] += x[i];
  for (double& sum : mean.data) sum /= count;
  for (int64_t i = 0; i < x.size(); ++i) variance[i % channels] += std::pow(x[i] - mean[i % channels], 2);
  for (double& sum : variance.data) sum /= count;
}

struct Moments {
  const Array& mean;
  const Array& variance;
  double epsilon;

  double deviation(int64_t channel) const { return std::sqrt(variance[channel] + epsilon); }
  double standardized(double x, int64_t channel) const { return (x - mean[channel]) / deviation(channel); }
};

void scale_and_shift(const Array& x, const Moments& moments, const Array& gamma, const Array& beta,
                     Array& y) {
  for (int64_t i = 0; i < x.size(); ++i) {
    const int64_t c = i % gamma.size();
    y[i] = moments.standardized(x[i], c) * gamma[c] + beta[c];
  }
}

// Ioffe and Szegedy 2015, section 3, with the sums named.
void norm_gradients(const Array& dy, const Array& x, const Array& gamma, const Moments& moments,
                    Results& out) {
  Array& dx = out[0];
  Array& dgamma = out[1];
  Array& dbeta = out[2];
  const double count = static_cast<double>(x.size()) / static_cast<double>(gamma.size());
  for (int64_t i = 0; i < x.size(); ++i) {
    const int64_t c = i % gamma.size();
    dgamma[c] += dy[i] * moments.standardized(x[i], c);
    dbeta[c] += dy[i];
  }
  for (int64_t i = 0; i < x.size(); ++i) {
    const int64_t c = i % gamma.size();
    const double through_moments = (dbeta[c] + moments.standardized(x[i], c) * dgamma[c]) / count;
    dx[i] = (dy[i] - through_moments) * gamma[c] / moments.deviation(c);
  }
}

}  // namespace

void matrix_product(const MatMulAttrs& attrs, const Array& a, const Array& b, Array& product) {
  const int64_t rows = product.shape.end()[-2];
  const int64_t columns = product.shape.back();
  const int64_t matrices = product.size() / (rows * columns);
  const int64_t inner = a.size() / (matrices * rows);
  for (int64_t n = 0; n < matrices; ++n) {
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < columns; ++j) {
        for (int64_t k = 0; k < inner; ++k) {
          const double left = a[n * rows * inner + (attrs.transpose_a ? k * rows + i : i * inner + k)];
          const double right = b[n * inner * columns + (attrs.transpose_b ? j * inner + k : k * columns + j)];
          product[(n * rows + i) * columns + j] += left * right;
        }
      }
    }
  }
}

void slide_window(const Node& node, const Operands& in, Array& out) {
  const std::vector<Window> windows = windows_of(node.as<WindowAttrs>(), in[0].shape[0]);
  const int groups = node.as<WindowAttrs>().groups;
  const Array& a = in[0];
  const Array& b = *in.arrays.back();
  switch (node.op) {
    case Op::Conv2d:
      return for_each_term(windows, b.shape, groups,
                           [&](int64_t x, int64_t k, int64_t y) { out[y] += a[x] * b[k]; });
    case Op::Conv2dInputGrad:
      return for_each_term(windows, b.shape, groups,
                           [&](int64_t x, int64_t k, int64_t y) { out[x] += a[y] * b[k]; });
    case Op::Conv2dKernelGrad:
      return for_each_term(windows, out.shape, groups,
                           [&](int64_t x, int64_t k, int64_t y) { out[k] += a[y] * b[x]; });
    default: return pool(node.op, windows, in, out);
  }
}

void normalize(const Node& node, const Operands& in, Results& out) {
  const double epsilon = node.as<NormAttrs>().epsilon;
  if (node.op == Op::BatchNormTraining) {
    channel_moments(in[0], out[1], out[2]);
    scale_and_shift(in[0], {out[1], out[2], epsilon}, in[1], in[2], out[0]);
  } else if (node.op == Op::BatchNormInference) {
    scale_and_shift(in[0], {in[3], in[4], epsilon}, in[1], in[2], out[0]);
  } else {
    norm_gradients(in[0], in[1], in[2], {in[3], in[4], epsilon}, out);
  }
}

void cross_entropy(const Array& logits, const Array& targets, Array& losses) {
  const int64_t classes = logits.shape[1];
  for (int64_t row = 0; row < losses.size(); ++row) {
    const int64_t begin = row * classes;
    double most = -INFINITY;
    double sum = 0;
    for (int64_t i = begin; i < begin + classes; ++i) most = larger(most, logits[i]);
    for (int64_t i = begin; i < begin + classes; ++i) sum += std::exp(logits[i] - most);
    for (int64_t i = begin; i < begin + classes; ++i)
      losses[row] -= targets[i] * (logits[i] - most - std::log(sum));
  }
}

}  // namespace resnet::reference
