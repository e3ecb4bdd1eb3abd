#include "nn/muon_kernels.h"

namespace resnet {
namespace {

/// The variable behind a convolution's kernel, or null. A dense layer's has been reshaped, and perhaps
/// scaled.
const Variable* variable_behind(const Graph& model, ValueId kernel) {
  const Node* node = &model.producer(kernel);
  while (node->op == Op::Reshape || node->op == Op::Mul) node = &model.producer(node->inputs[0]);
  return node->op == Op::Variable ? &model.variable_named(node->as<LeafAttrs>().name) : nullptr;
}

}  // namespace

std::set<std::string> muon_kernels(const Graph& model) {
  std::set<std::string> names;
  for (const Variable& variable : model.variables()) {
    if (variable.role == Role::Kernel && variable.type.shape.size() == 4) names.insert(variable.name);
  }
  for (const Node& node : model.nodes()) {
    if (node.op != Op::Conv2d) continue;
    const Variable* kernel = variable_behind(model, node.inputs[1]);
    if (kernel == nullptr || kernel->role != Role::Kernel) continue;
    if (node.as<WindowAttrs>().groups > 1) {
      names.erase(kernel->name);
    } else if (kernel->type.shape.size() == 2) {
      names.insert(kernel->name);
    }
  }
  return names;
}

}  // namespace resnet
