#include "graph/operator.h"

#include <algorithm>

#include "graph/operators/rules.h"

namespace resnet {
namespace {

std::vector<Operator> gather_operators() {
  std::vector<Operator> all;
  for (const std::vector<Operator>& group :
       {operators::sources(), operators::elementwise(), operators::activations(), operators::reductions(),
        operators::shaping(), operators::products(), operators::windows(), operators::normalization(),
        operators::layer_normalization(), operators::self_attention(), operators::quantization()}) {
    all.insert(all.end(), group.begin(), group.end());
  }
  return all;
}

Types types_of(const Values& values) {
  Types types;
  for (Value value : values) types.push_back({value.dtype(), value.shape()});
  return types;
}

std::string to_string(const Types& types) {
  std::string text;
  for (const Type& type : types) text += (text.empty() ? "" : ", ") + to_string(type);
  return text;
}

}  // namespace

const std::vector<Operator>& all_operators() {
  static const std::vector<Operator> all = gather_operators();
  return all;
}

const Operator& operator_of(Op op) {
  const auto found = std::ranges::find(all_operators(), op, &Operator::op);
  if (found == all_operators().end())
    fail("operator number {} has no row; add one in src/graph/operators", static_cast<int>(op));
  return *found;
}

const Operator& operator_named(std::string_view name) {
  const auto found = std::ranges::find(all_operators(), name, &Operator::name);
  if (found == all_operators().end())
    fail("unknown operator '{}'; a newer release of resnet may know it", name);
  return *found;
}

Types infer_types(Op op, const Types& inputs, const Attrs& attrs) {
  const Operator& row = operator_of(op);
  try {
    operators::expect(attrs.index() == row.attrs.index(), "this operator's attributes");
    Types outputs = row.types(inputs, attrs);
    for (const Type& type : outputs) {
      operators::expect_valid_shape(type.shape);
      operators::expect(type.dtype != DType::I64, "a type other than I64, which devices do not compute in");
    }
    return outputs;
  } catch (const Error& error) {
    fail("{}({}): {}", row.name, to_string(inputs), error.what());
  }
}

Values add_decomposition(const Node& node, const Values& inputs) {
  const Operator& row = operator_of(node.op);
  const Types expected = infer_types(node.op, types_of(inputs), node.attrs);
  Values outputs = row.decomposition(inputs, node.attrs);
  if (types_of(outputs) != expected) {
    fail("the decomposition of {} gives {}, but its type rule gives {}", row.name,
         to_string(types_of(outputs)), to_string(expected));
  }
  return outputs;
}

}  // namespace resnet
