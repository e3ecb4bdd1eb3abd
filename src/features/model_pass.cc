#include "features/model_pass.h"

#include <algorithm>

#include "core/error.h"
#include "features/extractor.h"
#include "runtime/classifier_graph.h"
#include "runtime/passes/batch_size.h"
#include "runtime/passes/scoring.h"

namespace resnet {

ModelPass::ModelPass(const Checkpoint& model, Backend& backend, int loader_threads, const Monitor& monitor)
    : backend_(backend), loader_threads_(loader_threads), monitor_(monitor) {
  for (const Variable& variable : model.inference.variables())
    backend.set_variable(variable.name, model.tensors.at(variable.name));
}

OutputRows ModelPass::run(const Graph& graph, const char* output, const DataSplit& split,
                          const Preprocessing& preprocessing, std::string_view activity) const {
  const int64_t width = graph.type(graph.outputs().at(output)).shape.at(1);
  OutputRows outputs = {
      Matrix(split.size(), width, fmt::format("the {} of {} images", output, split.size()))};
  const auto keep = [&](std::span<const float> row, int64_t example) {
    if (!all_finite(row))
      fail("{}: the model's {} are not finite; use other weights", split.name(example), output);
    std::ranges::copy(row, outputs.rows[std::ssize(outputs.examples)].begin());
    outputs.examples.push_back(example);
  };
  if (const std::optional<Graph> classifier = classifier_graph(graph)) {
    run_through_store(graph, *classifier, output, split, preprocessing, keep);
  } else {
    ForwardPass pass(backend_, graph, output, scoring_batch_size(graph, facts_of(backend_), split.size()));
    pass.run(single_pass(split, {preprocessing, pass.batch_size(), loader_threads_}), keep, activity,
             split.size(), monitor_);
  }
  outputs.rows.shorten(std::ssize(outputs.examples));
  return outputs;
}

Metrics ModelPass::score(const CheckpointInfo& model, DType dtype, const DataSplit& split,
                         const Preprocessing& preprocessing, const Model& custom) const {
  const OutputRows scores =
      run(scoring_graph(model, dtype), kScoresOutput, split, preprocessing, "Evaluating");
  SplitScorer scorer(split, model, custom);
  for (int64_t row = 0; row < scores.rows.rows(); ++row) scorer.add(scores.rows[row], scores.examples[row]);
  Metrics metrics = scorer.result();
  metrics.step = model.step;
  metrics.dtype = dtype;
  return metrics;
}

void ModelPass::run_through_store(const Graph& graph, const Graph& classifier, const char* output,
                                  const DataSplit& split, const Preprocessing& preprocessing,
                                  const ForwardPass::Visitor& visit) const {
  const int64_t batch_size = feature_batch_size(graph, facts_of(backend_));
  FeatureExtractor extractor(
      backend_, graph,
      {.preprocessing = preprocessing, .batch_size = batch_size, .threads = loader_threads_});
  ForwardPass pass(backend_, classifier, output, batch_size);
  const auto classify = [&](std::span<const ImageFeatures> images) {
    const Tensor rows = pass.run_batch(extractor.as_batch(images));
    for (int64_t row = 0; row < std::ssize(images); ++row)
      visit(rows.values<float>().subspan(row * pass.width(), pass.width()), images[row].index);
  };
  extractor.run(split, classify, monitor_);
}

}  // namespace resnet
