// write_gradients MODEL INPUT OUTPUT: the gradient of each variable of a model in training, for the summed
// cross-entropy of the tensors "images" and "targets" of a safetensors file.
#include <iostream>

#include "formats/safetensors.h"
#include "graph/gradients.h"
#include "models/family.h"
#include "models/import/pretrained.h"
#include "nn/network.h"
#include "resnet/config.h"
#include "runtime/device.h"

namespace resnet {
namespace {

Graph gradient_graph(const Checkpoint& model) {
  const int64_t classes = std::ssize(model.classes);
  const Network network = {parse_architecture(model.architecture)->function({}),
                           {.classes = classes},
                           images_type(model.preprocessing),
                           model.preprocessing.normalization};
  Graph graph;
  Trace trace = {.graph = graph, .training = true};
  const Value logits = trace_network(network, trace).logits;
  const Value targets = graph.input("targets", {DType::F32, {kBatch, classes}});
  const Value loss = reduce_sum(softmax_cross_entropy(logits, targets));

  std::vector<Variable> trained = graph.variables();
  std::erase_if(trained, [](const Variable& variable) { return variable.role == Role::Statistic; });
  std::vector<Value> values;
  values.reserve(trained.size());
  for (const Variable& variable : trained) values.push_back(graph.variable(variable));
  const std::vector<Value> slopes = gradients(loss, values);
  for (size_t i = 0; i < trained.size(); ++i) graph.set_output(trained[i].name, slopes[i]);
  return graph;
}

}  // namespace
}  // namespace resnet

int main(int argc, char** argv) try {
  using namespace resnet;
  if (argc != 4) return 2;
  const Checkpoint model = load_pretrained(argv[1]);
  const TensorMap inputs = read_safetensors(argv[2]).tensors;
  const std::unique_ptr<Backend> backend = open_device({.device = "cpu"});
  for (const auto& [name, tensor] : model.tensors) backend->set_variable(name, tensor);
  const TensorMap results =
      backend->compile(gradient_graph(model), inputs.at("images").shape()[0])->run(inputs);

  std::vector<TensorEntry> entries;
  for (const auto& [name, tensor] : results) entries.push_back({name, tensor.dtype(), tensor.shape()});
  write_safetensors(argv[3], {}, entries, [&](const std::string& name) { return results.at(name); });
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
