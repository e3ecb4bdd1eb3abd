#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "resnet/ops.h"

namespace resnet {

/// Index of a value in its graph.
using ValueId = int;

struct Type {
  DType dtype = DType::F32;
  Shape shape;
  bool operator==(const Type&) const = default;
};

/// Such as "F32[batch, 10]".
std::string to_string(const Type& type);

/// The operators, with (inputs) -> outputs and attributes where the name does not say it all.
/// What the public ones compute is in resnet/ops.h. Files store them by name, so the order is free.
enum class Op {
  Input,      ///< LeafAttrs
  Variable,   ///< LeafAttrs; its value when the run began
  Constant,   ///< ConstantAttrs
  BatchSize,  ///< -> F32 scalar: the size that `kBatch` is bound to; `bind_batch` makes it a Constant

  Neg,
  Abs,
  Sign,
  Floor,
  Exp,
  Log,
  Sqrt,
  Rsqrt,
  Tanh,
  Sigmoid,
  Relu,
  IsFinite,
  StopGradient,
  Add,
  Sub,
  Mul,
  Div,
  Max,
  Min,
  Pow,
  Equal,
  Less,
  LessEqual,
  Select,
  ReluGrad,  ///< (dy, y) of one shape -> dy where y > 0, else 0
  Cast,      ///< CastAttrs

  ReduceSum,  ///< AxesAttrs, ascending; the axes are dropped
  ReduceMax,  ///< the same; NaN wins
  Reshape,    ///< ShapeAttrs
  Broadcast,  ///< ShapeAttrs
  Transpose,  ///< AxesAttrs
  Slice,      ///< SliceAttrs
  Pad,        ///< PadAttrs
  Concat,     ///< CountAttrs: the axis
  OneHot,     ///< CountAttrs: the depth
  TopK,       ///< CountAttrs: k; -> values, indices

  MatMul,            ///< MatMulAttrs
  Conv2d,            ///< (x, kernel); WindowAttrs
  Conv2dInputGrad,   ///< (dy, kernel) -> dx; the convolution's WindowAttrs
  Conv2dKernelGrad,  ///< (dy, x) -> dkernel; the convolution's WindowAttrs
  MaxPool,           ///< (x); WindowAttrs
  MaxPoolGrad,       ///< (dy, x) -> dx; the pool's WindowAttrs
  AvgPool,           ///< (x); WindowAttrs
  AvgPoolGrad,       ///< (dy) -> dx; the pool's WindowAttrs

  // NormAttrs. With a half-precision x, dy and dx, all the per-channel values are F32.
  BatchNormTraining,      ///< (x, gamma, beta) -> y, mean, biased variance
  BatchNormTrainingGrad,  ///< (dy, x, gamma, mean, variance) -> dx, dgamma, dbeta
  BatchNormInference,     ///< (x, gamma, beta, mean, variance) -> y

  SoftmaxCrossEntropy,  ///< (logits, targets) -> -sum(targets * log_softmax(logits)) for each row

  /// (key I32[2], rows I32[n]) -> F32[n, shape...]; RandomAttrs. With all words as uint32, element j of row i
  /// is (threefry({key[0] ^ stream, key[1]}, {rows[i], j})[0] >> 8) / 2^24.
  RandomUniform,
  AllReduce,
};

struct LeafAttrs {
  std::string name;
  Type type;
};
struct ConstantAttrs {
  Tensor value;
};
struct CastAttrs {
  DType dtype = DType::F32;
};
struct AxesAttrs {
  std::vector<int> axes;
};
struct ShapeAttrs {
  Shape shape;
};
struct SliceAttrs {
  Shape begin, size;
};
struct PadAttrs {
  Shape before, after;
};
struct CountAttrs {
  int64_t count = 0;
};
struct MatMulAttrs {
  bool transpose_a = false, transpose_b = false;
};
/// A window sliding over an image. The image's size is here because a gradient cannot work it out.
struct WindowAttrs {
  int height = 1, width = 1;
  int stride = 1;
  Padding padding;
  int64_t image_height = 0, image_width = 0;

  int64_t output_height() const {
    return (image_height + padding.top + padding.bottom - height) / stride + 1;
  }
  int64_t output_width() const { return (image_width + padding.left + padding.right - width) / stride + 1; }
};
struct NormAttrs {
  double epsilon = 0;
};
struct RandomAttrs {
  uint32_t stream = 0;
  Shape shape;  ///< of one row
};

using Attrs =
    std::variant<std::monostate, LeafAttrs, ConstantAttrs, CastAttrs, AxesAttrs, ShapeAttrs, SliceAttrs,
                 PadAttrs, CountAttrs, MatMulAttrs, WindowAttrs, NormAttrs, RandomAttrs>;

struct Node {
  Op op = Op::Constant;
  std::vector<ValueId> inputs;
  Attrs attrs;
  std::vector<ValueId> outputs;
  std::string scope;  ///< the nearest variable's, for messages and profiles

  template <class T>
  const T& as() const {
    return std::get<T>(attrs);
  }
};

/// Such as "conv2d_input_grad".
std::string_view name_of(Op op);
/// Throws Error on an unknown name.
Op op_named(std::string_view name);
std::vector<Op> all_ops();

/// Default attributes of the kind that `op` takes.
Attrs attrs_for(Op op);

/// True if each output element depends only on the same element of the broadcast inputs.
bool is_elementwise(Op op);

/// Checks an operator's inputs and attributes, and returns its output types. Throws Error.
std::vector<Type> infer_types(Op op, const std::vector<Type>& inputs, const Attrs& attrs);

}  // namespace resnet
