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
/// Each has a row in graph/operators/, and what the public ones compute is in resnet/ops.h.
/// Nothing depends on their order.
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
  Erf,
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

  // Each gradient is (dy, x) of one shape -> dx.
  Relu6,
  Relu6Grad,
  Gelu,
  GeluGrad,
  GeluTanh,
  GeluTanhGrad,
  Silu,
  SiluGrad,
  HardSwish,
  HardSwishGrad,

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
  BatchNormTraining,       ///< (x, gamma, beta) -> y, mean, biased variance
  BatchNormTrainingGrad,   ///< (dy, x, gamma, mean, variance) -> dx, dgamma, dbeta
  BatchNormInferenceGrad,  ///< the same, where the mean and variance do not depend on x
  BatchNormInference,      ///< (x, gamma, beta, mean, variance) -> y

  // NormAttrs. With a half-precision x, gamma, beta and dgamma are F32.
  LayerNorm,           ///< (x, gamma, beta) -> y
  LayerNormInputGrad,  ///< (dy, x, gamma) -> dx
  LayerNormGammaGrad,  ///< (dy, x) -> dgamma

  Attention,      ///< (qkv); CountAttrs: the heads
  AttentionGrad,  ///< (dy, qkv) -> dqkv; the same

  // See graph/quantization.h.
  Quantize,         ///< (x, scale, zero_point) -> U8
  Dequantize,       ///< (levels, scale, zero_point) -> F32
  QuantizedConv2d,  ///< (levels, zero_point, kernel, filter_scale) -> F32; WindowAttrs

  SoftmaxCrossEntropy,  ///< (logits, targets) -> -sum(targets * log_softmax(logits)) for each row

  /// (key I32[2], rows I32[n]) -> F32[n, shape...]; RandomAttrs. With all words as uint32, element j of row i
  /// is (threefry({key[0] ^ stream, key[1]}, {rows[i], j})[0] >> 8) / 2^24.
  RandomUniform,
  AllReduce,
};

// Each struct's `fields` lists its members under their names in files, which are fixed for good. A member
// that files may lack passes a third argument, the value that they mean by leaving it out:
// `field("groups", groups, 1)`.

struct LeafAttrs {
  std::string name;
  Type type;

  void fields(auto& field) {
    field("name", name);
    field("dtype", type.dtype);
    field("shape", type.shape);
  }
};

struct ConstantAttrs {
  Tensor value;

  void fields(auto& field) { field("value", value); }
};

struct CastAttrs {
  DType dtype = DType::F32;

  void fields(auto& field) { field("dtype", dtype); }
};

struct AxesAttrs {
  std::vector<int> axes;

  void fields(auto& field) { field("axes", axes); }
};

struct ShapeAttrs {
  Shape shape;

  void fields(auto& field) { field("shape", shape); }
};

struct SliceAttrs {
  Shape begin, size;

  void fields(auto& field) {
    field("begin", begin);
    field("size", size);
  }
};

struct PadAttrs {
  Shape before, after;

  void fields(auto& field) {
    field("before", before);
    field("after", after);
  }
};

struct CountAttrs {
  int64_t count = 0;

  void fields(auto& field) { field("count", count); }
};

struct MatMulAttrs {
  bool transpose_a = false, transpose_b = false;

  void fields(auto& field) {
    field("transpose_a", transpose_a);
    field("transpose_b", transpose_b);
  }
};

/// A window sliding over an image. The image's size is here because a gradient cannot work it out.
struct WindowAttrs {
  int height = 1, width = 1;
  int stride = 1;
  Padding padding;
  int64_t image_height = 0, image_width = 0;
  int groups = 1;  ///< of a convolution

  int64_t output_height() const {
    return (image_height + padding.top + padding.bottom - height) / stride + 1;
  }
  int64_t output_width() const { return (image_width + padding.left + padding.right - width) / stride + 1; }

  void fields(auto& field) {
    field("height", height);
    field("width", width);
    field("stride", stride);
    field("top", padding.top);
    field("bottom", padding.bottom);
    field("left", padding.left);
    field("right", padding.right);
    field("image_height", image_height);
    field("image_width", image_width);
    field("groups", groups, 1);
  }
};

struct NormAttrs {
  double epsilon = 0;

  void fields(auto& field) { field("epsilon", epsilon); }
};

struct RandomAttrs {
  uint32_t stream = 0;
  Shape shape;  ///< of one row

  void fields(auto& field) {
    field("stream", stream);
    field("shape", shape);
  }
};

using Attrs =
    std::variant<std::monostate, LeafAttrs, ConstantAttrs, CastAttrs, AxesAttrs, ShapeAttrs, SliceAttrs,
                 PadAttrs, CountAttrs, MatMulAttrs, WindowAttrs, NormAttrs, RandomAttrs>;

/// Calls `field(name, member)` for each member of the attributes.
void for_each_field(Attrs& attrs, auto& field) {
  std::visit(
      [&]<class Held>(Held& held) {
        if constexpr (!std::is_same_v<Held, std::monostate>) held.fields(field);
      },
      attrs);
}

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

/// True if each output element depends only on the same element of the broadcast inputs.
bool is_elementwise(Op op);

}  // namespace resnet
