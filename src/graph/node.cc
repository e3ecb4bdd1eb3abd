#include "graph/node.h"

#include <algorithm>

#include "core/dtype.h"
#include "core/error.h"
#include "core/shape.h"

namespace resnet {
namespace {

struct OpFacts {
  Op op;
  std::string_view name;  // stored in files, so fixed for good
  Attrs attrs;
};

const std::vector<OpFacts>& op_table() {
  static const std::vector<OpFacts> table = {
      {Op::Input, "input", LeafAttrs{}},
      {Op::Variable, "variable", LeafAttrs{}},
      {Op::Constant, "constant", ConstantAttrs{}},
      {Op::BatchSize, "batch_size"},
      {Op::Neg, "neg"},
      {Op::Abs, "abs"},
      {Op::Sign, "sign"},
      {Op::Floor, "floor"},
      {Op::Exp, "exp"},
      {Op::Log, "log"},
      {Op::Sqrt, "sqrt"},
      {Op::Rsqrt, "rsqrt"},
      {Op::Tanh, "tanh"},
      {Op::Sigmoid, "sigmoid"},
      {Op::Relu, "relu"},
      {Op::IsFinite, "is_finite"},
      {Op::StopGradient, "stop_gradient"},
      {Op::Add, "add"},
      {Op::Sub, "sub"},
      {Op::Mul, "mul"},
      {Op::Div, "div"},
      {Op::Max, "max"},
      {Op::Min, "min"},
      {Op::Pow, "pow"},
      {Op::Equal, "equal"},
      {Op::Less, "less"},
      {Op::LessEqual, "less_equal"},
      {Op::Select, "select"},
      {Op::ReluGrad, "relu_grad"},
      {Op::Cast, "cast", CastAttrs{}},
      {Op::ReduceSum, "reduce_sum", AxesAttrs{}},
      {Op::ReduceMax, "reduce_max", AxesAttrs{}},
      {Op::Reshape, "reshape", ShapeAttrs{}},
      {Op::Broadcast, "broadcast", ShapeAttrs{}},
      {Op::Transpose, "transpose", AxesAttrs{}},
      {Op::Slice, "slice", SliceAttrs{}},
      {Op::Pad, "pad", PadAttrs{}},
      {Op::Concat, "concat", CountAttrs{}},
      {Op::OneHot, "one_hot", CountAttrs{}},
      {Op::TopK, "top_k", CountAttrs{}},
      {Op::MatMul, "matmul", MatMulAttrs{}},
      {Op::Conv2d, "conv2d", WindowAttrs{}},
      {Op::Conv2dInputGrad, "conv2d_input_grad", WindowAttrs{}},
      {Op::Conv2dKernelGrad, "conv2d_kernel_grad", WindowAttrs{}},
      {Op::MaxPool, "max_pool", WindowAttrs{}},
      {Op::MaxPoolGrad, "max_pool_grad", WindowAttrs{}},
      {Op::AvgPool, "avg_pool", WindowAttrs{}},
      {Op::AvgPoolGrad, "avg_pool_grad", WindowAttrs{}},
      {Op::BatchNormTraining, "batch_norm_training", NormAttrs{}},
      {Op::BatchNormTrainingGrad, "batch_norm_training_grad", NormAttrs{}},
      {Op::BatchNormInference, "batch_norm_inference", NormAttrs{}},
      {Op::SoftmaxCrossEntropy, "softmax_cross_entropy"},
      {Op::RandomUniform, "random_uniform", RandomAttrs{}},
      {Op::AllReduce, "all_reduce"},
  };
  return table;
}

const OpFacts& facts_of(Op op) { return *std::ranges::find(op_table(), op, &OpFacts::op); }

}  // namespace

std::string to_string(const Type& type) { return std::string(name_of(type.dtype)) + to_string(type.shape); }

std::string_view name_of(Op op) { return facts_of(op).name; }
Attrs attrs_for(Op op) { return facts_of(op).attrs; }
bool is_elementwise(Op op) { return op >= Op::Neg && op <= Op::Cast; }

Op op_named(std::string_view name) {
  const auto found = std::ranges::find(op_table(), name, &OpFacts::name);
  if (found == op_table().end()) fail("unknown operator '{}'; a newer release of resnet may know it", name);
  return found->op;
}

std::vector<Op> all_ops() {
  std::vector<Op> ops;
  ops.reserve(op_table().size());
  for (const OpFacts& facts : op_table()) ops.push_back(facts.op);
  return ops;
}

}  // namespace resnet
