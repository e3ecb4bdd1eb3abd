#include "backends/reference/reference_backend.h"

#include "backends/reference/kernels.h"
#include "core/dtype.h"
#include "core/error.h"
#include "core/shape.h"
#include "graph/passes.h"

namespace resnet::reference {
namespace {

// Every value of a graph on one replica, by id.
using Frame = std::vector<Array>;

Type type_of(const Tensor& tensor) { return {tensor.dtype(), tensor.shape()}; }

bool is_split(const Type& unbound) { return !unbound.shape.empty() && unbound.shape[0] == kBatch; }

void load(const Tensor& tensor, int64_t first, Array& array) {
  for (int64_t i = 0; i < array.size(); ++i) array[i] = tensor.at(first + i);
}

const Tensor& stored(const TensorMap& variables, const std::string& name) {
  const auto found = variables.find(name);
  if (found == variables.end()) fail("variable '{}' has not been set", name);
  return found->second;
}

class ReferenceProgram : public Program {
 public:
  ReferenceProgram(const Graph& graph, int64_t batch, std::vector<TensorMap>& variables)
      : unbound_(graph),
        graph_(bind_batch(decompose(graph, kCompositeKernels), batch)),
        variables_(variables) {
    verify(graph_);
  }

  PendingOutputs start(const TensorMap& inputs) override {
    std::vector<Frame> frames(variables_.size(), Frame(graph_.value_count()));
    for (const Node& node : graph_.nodes()) {
      for (size_t replica = 0; replica < frames.size(); ++replica) run_node(node, inputs, frames, replica);
    }
    for (size_t replica = 0; replica < frames.size(); ++replica) {
      for (const auto& [name, id] : graph_.updates()) {
        const Type& type = graph_.type(id);
        variables_[replica][name] = Tensor(type.dtype, type.shape, frames[replica][id].data);
      }
    }
    return [outputs = gather(frames)] { return outputs; };
  }

 private:
  void run_node(const Node& node, const TensorMap& inputs, std::vector<Frame>& frames, size_t replica) const {
    Frame& frame = frames[replica];
    Operands in;
    for (ValueId id : node.inputs) in.arrays.push_back(&frame[id]);
    Results out;
    for (ValueId id : node.outputs) {
      const Shape& shape = graph_.type(id).shape;
      out.push_back({shape, std::vector<double>(element_count(shape))});
    }
    switch (node.op) {
      case Op::Input: load_input(node.as<LeafAttrs>(), inputs, replica, out[0]); break;
      case Op::Variable: load_variable(node.as<LeafAttrs>(), replica, out[0]); break;
      case Op::Constant: load(node.as<ConstantAttrs>().value, 0, out[0]); break;
      case Op::AllReduce:
        for (const Frame& other : frames) {
          for (int64_t i = 0; i < out[0].size(); ++i) out[0][i] += other[node.inputs[0]][i];
        }
        break;
      default: evaluate(node, in, out);
    }
    for (size_t i = 0; i < out.size(); ++i) {
      const DType dtype = graph_.type(node.outputs[i]).dtype;
      for (double& value : out[i].data) value = round_to(dtype, value);
      frame[node.outputs[i]] = std::move(out[i]);
    }
  }

  void load_input(const LeafAttrs& leaf, const TensorMap& inputs, int64_t replica, Array& array) const {
    const bool split = is_split(unbound_.type(unbound_.inputs().at(leaf.name)));
    Type whole = leaf.type;
    if (split) whole.shape[0] *= std::ssize(variables_);
    load(checked_input(inputs, leaf.name, whole), split ? replica * array.size() : 0, array);
  }

  void load_variable(const LeafAttrs& leaf, size_t replica, Array& array) const {
    const Tensor& value = stored(variables_[replica], leaf.name);
    if (type_of(value) != leaf.type) {
      fail("variable '{}' is {}, but the program needs {}", leaf.name, to_string(type_of(value)),
           to_string(leaf.type));
    }
    load(value, 0, array);
  }

  TensorMap gather(const std::vector<Frame>& frames) const {
    TensorMap outputs;
    for (const auto& [name, id] : graph_.outputs()) {
      Array whole = frames[0][id];
      if (is_split(unbound_.type(unbound_.outputs().at(name)))) {
        for (size_t replica = 1; replica < frames.size(); ++replica) {
          const Array& part = frames[replica][id];
          whole.shape[0] += part.shape[0];
          whole.data.insert(whole.data.end(), part.data.begin(), part.data.end());
        }
      }
      outputs[name] = Tensor(graph_.type(id).dtype, whole.shape, whole.data);
    }
    return outputs;
  }

  Graph unbound_, graph_;
  std::vector<TensorMap>& variables_;
};

class ReferenceBackend : public Backend {
 public:
  explicit ReferenceBackend(int replicas) : variables_(replicas) {}

  std::string description() const override { return "reference"; }
  int replicas() const override { return static_cast<int>(variables_.size()); }

  void set_variable(const std::string& name, const Tensor& value) override {
    const auto old = variables_[0].find(name);
    if (old != variables_[0].end() && type_of(old->second) != type_of(value)) {
      fail("variable '{}' is {} and cannot become {}", name, to_string(type_of(old->second)),
           to_string(type_of(value)));
    }
    for (TensorMap& replica : variables_) replica[name] = value.clone();
  }

  Tensor get_variable(const std::string& name) override { return stored(variables_[0], name).clone(); }

  std::unique_ptr<Program> compile(const Graph& graph, int64_t batch) override {
    return std::make_unique<ReferenceProgram>(graph, batch, variables_);
  }

 private:
  std::vector<TensorMap> variables_;  // one map a replica
};

}  // namespace
}  // namespace resnet::reference

namespace resnet {

std::unique_ptr<Backend> make_reference_backend(int replicas) {
  if (replicas < 1) fail("a back end needs at least one replica, not {}", replicas);
  return std::make_unique<reference::ReferenceBackend>(replicas);
}

}  // namespace resnet
