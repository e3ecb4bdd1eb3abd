// Where values come from: inputs, variables, constants and random numbers.
#include "graph/operators/rules.h"

namespace resnet::operators {
namespace {

Types input_types(const Types& in, const Attrs& attrs) {
  const auto& leaf = std::get<LeafAttrs>(attrs);
  expect_inputs(in, 0);
  expect(!leaf.name.empty(), "a name");
  return {leaf.type};
}

Types variable_types(const Types& in, const Attrs& attrs) {
  Types types = input_types(in, attrs);
  expect(!has_batch(types[0].shape), "a size that does not depend on the batch");
  return types;
}

Types constant_types(const Types& in, const Attrs& attrs) {
  const Tensor& value = std::get<ConstantAttrs>(attrs).value;
  expect_inputs(in, 0);
  return {{value.dtype(), value.shape()}};
}

Types batch_size_types(const Types& in, const Attrs&) {
  expect_inputs(in, 0);
  return {{DType::F32, {}}};
}

Types random_types(const Types& in, const Attrs& attrs) {
  expect_inputs(in, 2);
  expect(in[0] == Type{DType::I32, {2}} && in[1].dtype == DType::I32 && in[1].shape.size() == 1,
         "a key I32[2] and row numbers I32[n]");
  Shape shape = std::get<RandomAttrs>(attrs).shape;
  expect(element_count(shape) <= UINT32_MAX, "rows of under 2^32 elements");
  shape.insert(shape.begin(), in[1].shape[0]);
  return {{DType::F32, shape}};
}

}  // namespace

std::vector<Operator> sources() {
  return {
      {.op = Op::Input, .name = "input", .attrs = LeafAttrs{}, .types = input_types},
      {.op = Op::Variable, .name = "variable", .attrs = LeafAttrs{}, .types = variable_types},
      {.op = Op::Constant, .name = "constant", .attrs = ConstantAttrs{}, .types = constant_types},
      {.op = Op::BatchSize, .name = "batch_size", .types = batch_size_types},
      {.op = Op::RandomUniform, .name = "random_uniform", .attrs = RandomAttrs{}, .types = random_types},
  };
}

}  // namespace resnet::operators

namespace resnet {

Value scalar_like(Value like, double value) {
  if (!is_float(like.dtype()) && round_to(like.dtype(), value) != value) {
    fail("{} is no {} value; cast the tensor to F32 first", value, name_of(like.dtype()));
  }
  return like.graph().scalar(value, like.dtype());
}

}  // namespace resnet
