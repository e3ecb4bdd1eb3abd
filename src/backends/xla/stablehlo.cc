#include "backends/xla/stablehlo.h"

#include "backends/xla/lowering.h"
#include "core/dtype.h"
#include "core/error.h"
#include "graph/passes.h"

namespace resnet::xla {
namespace {

bool begins_with_batch(const Type& type) { return !type.shape.empty() && type.shape[0] == kBatch; }

class ModuleWriter {
 public:
  ModuleWriter(const Graph& graph, const ModuleOptions& options)
      : unbound_(graph),
        graph_(bind_batch(decompose(graph, kCompositeKernels), options.batch)),
        options_(options),
        values_(graph_.value_count()) {
    verify(graph_);
  }

  Module write() {
    for (const auto& [name, id] : graph_.inputs()) declare_input(name, id);
    for (const auto& [name, id] : graph_.outputs()) {
      module_.outputs.push_back(
          {name, graph_.type(id), begins_with_batch(unbound_.type(unbound_.outputs().at(name)))});
      results_.push_back(id);
    }
    for (const Variable& variable : graph_.variables()) declare_variable(variable);
    for (const Node& node : graph_.nodes()) lower(node);

    Ssas results;
    std::vector<std::string> result_types;
    for (ValueId id : results_) {
      results.push_back(values_[id]);
      result_types.push_back(type_text(graph_.type(id)));
    }
    module_.text = fmt::format(
        "module @resnet attributes {{mhlo.num_partitions = 1 : i32, mhlo.num_replicas = {} : i32}} {{\n"
        "func.func public @main({}) -> ({}) {{\n{}{}}}\n}}\n",
        options_.replicas, joined(parameters_), joined(result_types), emitter_.text(),
        terminator("func.return", results));
    return std::move(module_);
  }

 private:
  Ssa declare(const std::string& name, const Type& type, const std::string& attributes = {}) {
    Ssa value = emitter_.parameter(type);
    parameters_.push_back(fmt::format("\n    {}{} {}", declaration(value), attributes, location_text(name)));
    return value;
  }

  void declare_input(const std::string& name, ValueId id) {
    const Type& type = graph_.type(id);
    const Shape& shape = type.shape;
    const bool split = begins_with_batch(unbound_.type(unbound_.inputs().at(name)));
    const bool batch_last = options_.transpose_input && split && shape.size() == 4;
    module_.inputs.push_back({name, type, split, batch_last});
    values_[id] = batch_last ? permuted(declare(name, {type.dtype, {shape[1], shape[2], shape[3], shape[0]}}),
                                        {3, 0, 1, 2})
                             : declare(name, type);
  }

  void declare_variable(const Variable& variable) {
    std::string donation;
    if (const auto update = graph_.updates().find(variable.name); update != graph_.updates().end()) {
      donation = fmt::format(" {{tf.aliasing_output = {} : i32}}", results_.size());
      results_.push_back(update->second);
      module_.updated.push_back(module_.variables.size());
    }
    module_.variables.push_back({variable.name, variable.type});
    values_[graph_.variable_id(variable.name)] = declare(variable.name, variable.type, donation);
  }

  void lower(const Node& node) {
    if (node.op == Op::Input || node.op == Op::Variable) return;
    emitter_.set_location(fmt::format("{}/{}", node.scope, name_of(node.op)));
    Ssas inputs;
    for (ValueId id : node.inputs) inputs.push_back(values_[id]);
    // On a GPU, XLA would drop a rounding to half precision that is widened again at once.
    if (node.op == Op::Cast && graph_.producer(node.inputs[0]).op == Op::Cast && is_half(inputs[0].dtype()))
      inputs = emitter_.emit({"optimization_barrier", inputs, {inputs[0].type}});
    const Ssas outputs = node.op == Op::Constant
                             ? Ssas{emitter_.constant(node.as<ConstantAttrs>().value)}
                             : lower_operator(node, inputs, graph_.type(node.outputs[0]), options_);
    for (size_t i = 0; i < outputs.size(); ++i) values_[node.outputs[i]] = outputs[i];
  }

  const Graph& unbound_;
  const Graph graph_;
  ModuleOptions options_;
  Emitter emitter_;
  Ssas values_;  // by id in `graph_`
  std::vector<std::string> parameters_;
  std::vector<ValueId> results_;
  Module module_;
};

}  // namespace

Module lower_to_stablehlo(const Graph& graph, const ModuleOptions& options) {
  return ModuleWriter(graph, options).write();
}

}  // namespace resnet::xla
