#pragma once

#include <vector>

#include "resnet/scope.h"

/// The operators. Each adds a node to its operands' graph, or throws an Error that shows the shapes it got.
/// Images are [N, H, W, C] and kernels [KH, KW, C, filters]. Negative axes count from the end.
namespace resnet {

// Arithmetic broadcasts as NumPy does. Both sides must have one type; a number takes the other side's.
Value operator+(Value a, Value b);
Value operator-(Value a, Value b);
Value operator*(Value a, Value b);
Value operator/(Value a, Value b);  ///< floats only
Value operator+(Value a, double b);
Value operator-(Value a, double b);
Value operator*(Value a, double b);
Value operator/(Value a, double b);
Value operator+(double a, Value b);
Value operator-(double a, Value b);
Value operator*(double a, Value b);
Value operator/(double a, Value b);
Value operator-(Value x);
/// `maximum` and `minimum` give NaN if either side is NaN.
Value maximum(Value a, Value b);
Value minimum(Value a, Value b);
Value pow(Value base, Value exponent);
/// A scalar constant of `like`'s type.
Value scalar_like(Value like, double value);

// Floats only. NaN stays NaN.
Value abs(Value x);
Value sign(Value x);
Value floor(Value x);
Value exp(Value x);
Value log(Value x);
Value sqrt(Value x);
Value rsqrt(Value x);
Value tanh(Value x);
Value sigmoid(Value x);
Value relu(Value x);

// These give Bool.
Value equal(Value a, Value b);
Value less(Value a, Value b);
Value less_equal(Value a, Value b);
Value greater(Value a, Value b);
Value greater_equal(Value a, Value b);
Value is_finite(Value x);
Value select(Value condition, Value if_true, Value if_false);

/// Converts as `Tensor::set` does.
Value cast(Value x, DType dtype);
Value stop_gradient(Value x);

// Floats only. No axes means all of them.
Value reduce_sum(Value x, const std::vector<int>& axes = {}, bool keep_dims = false);
Value reduce_mean(Value x, const std::vector<int>& axes = {}, bool keep_dims = false);
Value reduce_max(Value x, const std::vector<int>& axes = {}, bool keep_dims = false);
Value reduce_min(Value x, const std::vector<int>& axes = {}, bool keep_dims = false);

/// Sizes are explicit; `kBatch` must stay if `x` has it.
Value reshape(Value x, const Shape& shape);
Value broadcast_to(Value x, const Shape& shape);
/// Axis i of the result is axis `permutation[i]` of `x`.
Value transpose(Value x, const std::vector<int>& permutation);
/// A `kBatch` axis is taken whole: begin 0, size `kBatch`.
Value slice(Value x, const Shape& begin, const Shape& size);
/// Adds zeros to each axis.
Value pad(Value x, const Shape& before, const Shape& after);
Value concat(const std::vector<Value>& parts, int axis);

/// Float32 with a new last axis. An I32 index outside [0, depth) gives a row of zeros.
Value one_hot(Value indices, int64_t depth);

struct TopK {
  Value values;
  Value indices;  ///< I32
};
/// The `k` largest along the last axis, largest first. NaN counts as largest; ties go to the lower index.
TopK top_k(Value x, int64_t k);

/// [..., M, K] by [..., K, N], after transposing the sides named. Any leading axes must be equal.
Value matmul(Value a, Value b, bool transpose_a = false, bool transpose_b = false);

struct Padding {
  int top = 0, bottom = 0, left = 0, right = 0;
  bool operator==(const Padding&) const = default;
};
/// TensorFlow's SAME for a square window over `images`: any odd cell goes after.
Padding same_padding(Value images, int size, int stride);

struct ConvOptions {
  int stride = 1;
  Padding padding;
  /// Each group of filters sees one group of channels, and the kernel is [KH, KW, C / groups, filters].
  int groups = 1;
};
/// Cross-correlation with zero padding.
Value conv2d(Value images, Value kernel, const ConvOptions& options = {});

struct PoolOptions {
  int size = 2;
  int stride = 2;
  Padding padding;  ///< less than `size`; padded cells never win a maximum or count in an average
};
/// On a tie, the gradient goes to the first cell in row order.
Value max_pool(Value images, const PoolOptions& options = {});
Value avg_pool(Value images, const PoolOptions& options = {});

struct Normalized {
  Value output;
  Value mean;      ///< for each channel; carries no gradient
  Value variance;  ///< biased; carries no gradient
};
/// Normalises the last axis by the statistics of all the others.
Normalized batch_norm_training(Value x, Value gamma, Value beta, double epsilon);
Value batch_norm_inference(Value x, Value gamma, Value beta, Value mean, Value variance, double epsilon);

/// Along the last axis.
Value softmax(Value logits);
/// One loss for each row of [N, classes]. `targets` may be soft, and get no gradient.
Value softmax_cross_entropy(Value logits, Value targets);

/// The sum of `x` over all replicas.
Value all_reduce(Value x);

}  // namespace resnet
