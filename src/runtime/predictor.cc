#include "runtime/predictor.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/dtype.h"
#include "core/error.h"
#include "core/random.h"
#include "core/shape.h"
#include "graph/passes.h"
#include "graph/quantization.h"
#include "nn/body.h"
#include "nn/network.h"
#include "runtime/classifier_graph.h"
#include "runtime/evidence.h"
#include "runtime/precision.h"
#include "tasks/calibrated_graph.h"

namespace resnet {
namespace {

/// Cut, or padded with zeros.
Tensor with_rows(const Tensor& tensor, int64_t rows) {
  Shape shape = tensor.shape();
  if (shape[0] == rows) return tensor;
  shape[0] = rows;
  Tensor result(tensor.dtype(), shape);
  std::copy_n(tensor.bytes().begin(), std::min(tensor.bytes().size(), result.bytes().size()),
              result.bytes().begin());
  return result;
}

}  // namespace

Predictor::Predictor(Checkpoint checkpoint, std::unique_ptr<Backend> backend, std::optional<DType> dtype)
    : model_(static_cast<const CheckpointInfo&>(checkpoint)),
      task_(task_named(model_.task)),
      backend_(std::move(backend)),
      dtype_(choose_dtype(dtype, model_, *backend_)),
      inference_{graph_in(DType::F32)} {
  for (const Variable& variable : inference_.graph.variables()) {
    backend_->set_variable(variable.name, checkpoint.tensors.at(variable.name));
    checkpoint.tensors.erase(variable.name);
  }
  if (const std::optional<Probe> probe = probe_of(checkpoint)) require_passes(*probe, checkpoint.path);
  // Only now, since the probe's tolerance is float32's.
  if (dtype_ != DType::F32) inference_ = {graph_in(dtype_)};
}

Graph Predictor::graph_in(DType dtype) const { return as_single_replica(calibrated_graph(model_, dtype)); }

Probe Predictor::make_probe() {
  Tensor images = make_batch(1);
  Random random({hash_name("probe")});
  // A slope under the noise, so that an image turned over gives another answer.
  for (int64_t i = 0; i < images.size(); ++i)
    images.set(i, std::floor(192.0 * static_cast<double>(i) / static_cast<double>(images.size()) +
                             random.uniform(0, 63)));
  return {images, run(images).logits};
}

void Predictor::require_passes(const Probe& probe, const std::string& path) {
  // Of the largest logit. Devices round differently, and in int8 that moves activations by whole levels.
  constexpr double kFloatTolerance = 1e-3, kInt8Tolerance = 0.1;
  const double tolerance = is_quantized(model_.inference) ? kInt8Tolerance : kFloatTolerance;
  const Tensor logits = run(probe.images).logits;
  double largest = 1;
  for (int64_t i = 0; i < probe.logits.size(); ++i) largest = std::max(largest, std::abs(probe.logits.at(i)));
  for (int64_t i = 0; i < logits.size(); ++i) {
    if (std::abs(logits.at(i) - probe.logits.at(i)) <= tolerance * largest) continue;
    fail(
        "{}: fails its probe on {}: logit {} is {:g}, and was {:g} at export; try --device cpu, or export "
        "again",
        path, backend_->description(), i, logits.at(i), probe.logits.at(i));
  }
}

int64_t Predictor::feature_count() const {
  const Graph& graph = inference_.graph;
  const auto found = graph.outputs().find(kFeaturesOutput);
  return found == graph.outputs().end() ? 0 : graph.type(found->second).shape.back();
}

Tensor Predictor::make_batch(int64_t count) const {
  const ImageShape shape = model_.preprocessing.shape();
  return {model_.preprocessing.dtype(), {count, shape.height, shape.width, shape.channels}};
}

int64_t Predictor::batch_on_replica(int64_t count) const {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(ceil_div(count, backend_->replicas()))));
}

Program& Predictor::program_for(Programs& programs, int64_t count) {
  std::unique_ptr<Program>& program = programs.by_batch[batch_on_replica(count)];
  if (!program) program = backend_->compile(programs.graph, batch_on_replica(count));
  return *program;
}

void Predictor::keep_only_batches_of(const std::vector<size_t>& counts) {
  const std::scoped_lock lock(turn_);
  for (const size_t count : counts) program_for(inference_, static_cast<int64_t>(count));
  backend_->seal();
}

TensorMap Predictor::run_padded(Programs& programs, TensorMap inputs) {
  const int64_t count = inputs.begin()->second.shape()[0];
  const int64_t rows = batch_on_replica(count) * backend_->replicas();
  const Graph& graph = programs.graph;
  Program& program = program_for(programs, count);
  for (const auto& [name, id] : graph.inputs())
    inputs[name] = with_rows(converted(inputs.at(name), graph.type(id).dtype), rows);
  TensorMap outputs = program.run(inputs);
  for (auto& [name, output] : outputs) output = with_rows(output, count);
  return outputs;
}

Predictor::Outputs Predictor::run(const Tensor& images, const Views& views) {
  if (images.shape().empty() || images.shape()[0] < 1) fail("a prediction needs at least one image");
  const std::scoped_lock lock(turn_);
  return outputs_of(mean_over_views(
      images, views, [&](const Tensor& view) { return run_padded(inference_, {{kImagesInput, view}}); }));
}

bool Predictor::has_separate_classifier() const { return classifier_graph(inference_.graph).has_value(); }

Predictor::Outputs Predictor::run_classifier(const Tensor& features) {
  const std::scoped_lock lock(turn_);
  if (!classifier_) classifier_ = Programs{classifier_graph(inference_.graph).value()};
  return outputs_of(run_padded(*classifier_, {{kFeaturesInput, features}}));
}

Predictor::Outputs Predictor::outputs_of(const TensorMap& results) const {
  Outputs outputs = {results.at(kLogitsOutput), feature_count() > 0 ? results.at(kFeaturesOutput) : Tensor()};
  if (const std::optional<UnknownRule>& rule = model_.calibration.unknown) {
    for (const float familiarity : results.at(kFamiliarityOutput).values<float>())
      outputs.familiarities.push_back({familiarity, rule->rejects(familiarity)});
  }
  return outputs;
}

Tensor Predictor::evidence(const Tensor& images, const std::vector<int>& classes) {
  const std::scoped_lock lock(turn_);
  if (!explanation_) explanation_ = Programs{evidence_graph(graph_in(DType::F32))};
  const Tensor explained(DType::I32, {std::ssize(classes)}, {classes.begin(), classes.end()});
  TensorMap inputs = {{kImagesInput, images}};
  if (explanation_->graph.inputs().contains(kExplainedInput)) inputs[kExplainedInput] = explained;
  return run_padded(*explanation_, std::move(inputs)).at(kEvidenceOutput);
}

std::span<const float> row_of(const Tensor& tensor, int64_t index) {
  if (tensor.size() == 0) return {};
  const int64_t width = tensor.size() / tensor.shape()[0];
  return tensor.values<float>().subspan(index * width, width);
}

std::span<std::byte> example_bytes(Tensor& batch, int64_t index) {
  const size_t size = batch.bytes().size() / batch.shape()[0];
  return batch.bytes().subspan(index * size, size);
}

}  // namespace resnet
