// The small operators: arithmetic, reductions, and those that only move elements.
#include "backends/reference/kernels.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/error.h"
#include "core/function_ref.h"
#include "core/random.h"
#include "core/shape.h"

namespace resnet::reference {
namespace {

// Visits the positions of `shape` in row-major order.
void for_each_position(const Shape& shape, FunctionRef<void(int64_t flat, const Shape& position)> visit) {
  Shape position(shape.size(), 0);
  const int64_t count = element_count(shape);
  for (int64_t flat = 0; flat < count; ++flat) {
    visit(flat, position);
    for (int64_t axis = std::ssize(shape) - 1; axis >= 0; --axis) {
      if (++position[axis] < shape[axis]) break;
      position[axis] = 0;
    }
  }
}

// Broadcasts: `position` may have more axes than `shape`, and any index along an axis of size one.
int64_t flat_index(const Shape& shape, const Shape& position) {
  const size_t extra = position.size() - shape.size();
  int64_t flat = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    flat = flat * shape[axis] + (shape[axis] == 1 ? 0 : position[extra + axis]);
  }
  return flat;
}

Shape shifted(Shape position, const Shape& offset) {
  for (size_t axis = 0; axis < position.size(); ++axis) position[axis] += offset[axis];
  return position;
}

double scalar_result(Op op, double a, double b, double c) {
  switch (op) {
    case Op::Neg: return -a;
    case Op::Abs: return std::fabs(a);
    case Op::Sign: return a > 0 ? 1 : a < 0 ? -1 : a;
    case Op::Floor: return std::floor(a);
    case Op::Exp: return std::exp(a);
    case Op::Log: return std::log(a);
    case Op::Sqrt: return std::sqrt(a);
    case Op::Rsqrt: return 1 / std::sqrt(a);
    case Op::Tanh: return std::tanh(a);
    case Op::Sigmoid: return 1 / (1 + std::exp(-a));
    case Op::Erf: return std::erf(a);
    case Op::Relu: return larger(a, 0);
    case Op::IsFinite: return std::isfinite(a);
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Div: return a / b;
    case Op::Max: return larger(a, b);
    case Op::Min: return -larger(-a, -b);
    case Op::Pow: return std::pow(a, b);
    case Op::Equal: return a == b;
    case Op::Less: return a < b;
    case Op::LessEqual: return a <= b;
    case Op::Select: return a != 0 ? b : c;
    case Op::ReluGrad: return b > 0 ? a : 0;
    case Op::Broadcast:
    case Op::StopGradient:
    case Op::Cast: return a;
    default: fail("the reference back end has no kernel for {}", name_of(op));
  }
}

void map_elements(Op op, const Operands& in, Array& y) {
  for_each_position(y.shape, [&](int64_t flat, const Shape& position) {
    const auto operand = [&](size_t i) {
      return i < in.arrays.size() ? in[i][flat_index(in[i].shape, position)] : 0;
    };
    y[flat] = scalar_result(op, operand(0), operand(1), operand(2));
  });
}

void reduce(const Node& node, const Array& x, Array& y) {
  Shape kept = x.shape;
  for (int axis : node.as<AxesAttrs>().axes) kept[axis] = 1;
  if (node.op == Op::ReduceMax) std::ranges::fill(y.data, -INFINITY);
  for_each_position(x.shape, [&](int64_t flat, const Shape& position) {
    double& total = y[flat_index(kept, position)];
    total = node.op == Op::ReduceMax ? larger(total, x[flat]) : total + x[flat];
  });
}

void permute(const std::vector<int>& axes, const Array& x, Array& y) {
  Shape source(axes.size());
  for_each_position(y.shape, [&](int64_t flat, const Shape& position) {
    for (size_t i = 0; i < axes.size(); ++i) source[axes[i]] = position[i];
    y[flat] = x[flat_index(x.shape, source)];
  });
}

void cut_out(const Array& whole, const Shape& offset, Array& part) {
  for_each_position(part.shape, [&](int64_t flat, const Shape& position) {
    part[flat] = whole[flat_index(whole.shape, shifted(position, offset))];
  });
}

void paste(const Array& part, const Shape& offset, Array& whole) {
  for_each_position(part.shape, [&](int64_t flat, const Shape& position) {
    whole[flat_index(whole.shape, shifted(position, offset))] = part[flat];
  });
}

void concatenate(const Operands& parts, int64_t axis, Array& whole) {
  Shape offset(whole.shape.size(), 0);
  for (const Array* part : parts.arrays) {
    paste(*part, offset, whole);
    offset[axis] += part->shape[axis];
  }
}

void mark_indices(const Array& indices, Array& y) {
  const int64_t depth = y.shape.back();
  for (int64_t i = 0; i < y.size(); ++i) y[i] = indices[i / depth] == static_cast<double>(i % depth);
}

void take_largest(const Array& x, Array& values, Array& indices) {
  const int64_t width = x.shape.back();
  const int64_t k = values.shape.back();
  std::vector<int64_t> order(width);
  for (int64_t row = 0; row < x.size() / width; ++row) {
    const double* cells = &x.data[row * width];
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, [&](int64_t a, int64_t b) {
      return cells[a] > cells[b] || (std::isnan(cells[a]) && !std::isnan(cells[b]));
    });
    for (int64_t i = 0; i < k; ++i) {
      values[row * k + i] = cells[order[i]];
      indices[row * k + i] = static_cast<double>(order[i]);
    }
  }
}

void draw_uniform(uint32_t stream, const Array& key, const Array& rows, Array& y) {
  const auto word = [](double value) { return static_cast<uint32_t>(static_cast<int32_t>(value)); };
  const int64_t width = y.size() / rows.size();
  for (int64_t i = 0; i < y.size(); ++i) {
    const auto bits = threefry({word(key[0]) ^ stream, word(key[1])},
                               {word(rows[i / width]), static_cast<uint32_t>(i % width)});
    y[i] = (bits[0] >> 8) * 0x1p-24;
  }
}

}  // namespace

double larger(double a, double b) { return a > b || std::isnan(a) ? a : b; }

void evaluate(const Node& node, const Operands& in, Results& out) {
  switch (node.op) {
    case Op::ReduceSum:
    case Op::ReduceMax: return reduce(node, in[0], out[0]);
    case Op::Reshape: out[0].data = in[0].data; return;
    case Op::Transpose: return permute(node.as<AxesAttrs>().axes, in[0], out[0]);
    case Op::Slice: return cut_out(in[0], node.as<SliceAttrs>().begin, out[0]);
    case Op::Pad: return paste(in[0], node.as<PadAttrs>().before, out[0]);
    case Op::Concat: return concatenate(in, node.as<CountAttrs>().count, out[0]);
    case Op::OneHot: return mark_indices(in[0], out[0]);
    case Op::TopK: return take_largest(in[0], out[0], out[1]);
    case Op::MatMul: return matrix_product(node.as<MatMulAttrs>(), in[0], in[1], out[0]);
    case Op::Conv2d:
    case Op::Conv2dInputGrad:
    case Op::Conv2dKernelGrad:
    case Op::MaxPool:
    case Op::MaxPoolGrad:
    case Op::AvgPool:
    case Op::AvgPoolGrad: return slide_window(node, in, out[0]);
    case Op::BatchNormTraining:
    case Op::BatchNormTrainingGrad:
    case Op::BatchNormInference: return normalize(node, in, out);
    case Op::SoftmaxCrossEntropy: return cross_entropy(in[0], in[1], out[0]);
    case Op::RandomUniform: return draw_uniform(node.as<RandomAttrs>().stream, in[0], in[1], out[0]);
    default: return map_elements(node.op, in, out[0]);
  }
}

}  // namespace resnet::reference
