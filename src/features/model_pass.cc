#include "features/model_pass.h"

#include <algorithm>

#include "core/error.h"
#include "runtime/passes/batch_size.h"
#include "tasks/task.h"

namespace resnet {

ModelPass::ModelPass(const Checkpoint& model, Backend& backend, int loader_threads, const Monitor& monitor)
    : backend_(backend), loader_threads_(loader_threads), monitor_(monitor) {
  for (const Variable& variable : model.inference.variables())
    backend.set_variable(variable.name, model.tensors.at(variable.name));
}

OutputRows ModelPass::run(const Graph& graph, const char* output, const DataSplit& split,
                          const Preprocessing& preprocessing, std::string_view activity) const {
  ForwardPass pass(backend_, graph, output, scoring_batch_size(graph, facts_of(backend_), split.size()));
  OutputRows outputs = {
      Matrix(split.size(), pass.width(), fmt::format("the {} of {} images", output, split.size()))};
  const auto keep = [&](std::span<const float> row, int64_t example) {
    if (!all_finite(row))
      fail("{}: the model's {} are not finite; use other weights", split.name(example), output);
    std::ranges::copy(row, outputs.rows[std::ssize(outputs.examples)].begin());
    outputs.examples.push_back(example);
  };
  pass.run(single_pass(split, {preprocessing, pass.batch_size(), loader_threads_}), keep, activity,
           split.size(), monitor_);
  outputs.rows.shorten(std::ssize(outputs.examples));
  return outputs;
}

}  // namespace resnet
