#pragma once

#include <vector>

#include "graph/node.h"

/// Each kernel takes a node's inputs, and fills its outputs, which arrive as zeros of the right shape.
namespace resnet::reference {

/// A row-major array of any type, held as doubles.
struct Array {
  Shape shape;
  std::vector<double> data;

  int64_t size() const { return std::ssize(data); }
  double& operator[](int64_t index) { return data[index]; }
  double operator[](int64_t index) const { return data[index]; }
};

struct Operands {
  std::vector<const Array*> arrays;
  const Array& operator[](size_t index) const { return *arrays[index]; }
};
using Results = std::vector<Array>;

/// The larger of the two, or NaN if either is.
double larger(double a, double b);

/// The operators that have a decomposition, and yet a kernel here: a second opinion to test that against.
inline constexpr Op kCompositeKernels[] = {Op::Rsqrt,
                                           Op::Erf,
                                           Op::IsFinite,
                                           Op::StopGradient,
                                           Op::ReluGrad,
                                           Op::OneHot,
                                           Op::BatchNormTraining,
                                           Op::BatchNormInference,
                                           Op::SoftmaxCrossEntropy};

/// Any primitive that has inputs, except AllReduce, and any of `kCompositeKernels`.
void evaluate(const Node& node, const Operands& in, Results& out);

void matrix_product(const MatMulAttrs& attrs, const Array& a, const Array& b, Array& product);
/// Convolutions, pools and their gradients.
void slide_window(const Node& node, const Operands& in, Array& out);
/// The three batch-norm operators.
void normalize(const Node& node, const Operands& in, Results& out);
void cross_entropy(const Array& logits, const Array& targets, Array& losses);

}  // namespace resnet::reference
