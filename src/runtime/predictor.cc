#include "runtime/predictor.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/dtype.h"
#include "core/error.h"
#include "core/random.h"
#include "core/shape.h"
#include "graph/passes.h"
#include "nn/network.h"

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

Predictor::Predictor(Checkpoint checkpoint, std::unique_ptr<Backend> backend)
    : task_(task_named(checkpoint.task)),
      graph_(as_single_replica(checkpoint.inference)),
      backend_(std::move(backend)) {
  for (const Variable& variable : graph_.variables()) {
    backend_->set_variable(variable.name, checkpoint.tensors.at(variable.name));
    checkpoint.tensors.erase(variable.name);
  }
  model_ = static_cast<const CheckpointInfo&>(checkpoint);
  if (const std::optional<Probe> probe = probe_of(checkpoint)) require_passes(*probe, checkpoint.path);
}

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
  constexpr double kTolerance = 1e-3;  // of the largest logit: devices round differently
  const Tensor logits = run(probe.images).logits;
  double largest = 1;
  for (int64_t i = 0; i < probe.logits.size(); ++i) largest = std::max(largest, std::abs(probe.logits.at(i)));
  for (int64_t i = 0; i < logits.size(); ++i) {
    if (std::abs(logits.at(i) - probe.logits.at(i)) <= kTolerance * largest) continue;
    fail(
        "{}: fails its probe on {}: logit {} is {:g}, and was {:g} at export; try --device cpu, or export "
        "again",
        path, backend_->description(), i, logits.at(i), probe.logits.at(i));
  }
}

int64_t Predictor::feature_count() const {
  const auto found = graph_.outputs().find(kFeaturesOutput);
  return found == graph_.outputs().end() ? 0 : graph_.type(found->second).shape.back();
}

Tensor Predictor::make_batch(int64_t count) const {
  const ImageShape shape = model_.preprocessing.shape();
  return {model_.preprocessing.dtype(), {count, shape.height, shape.width, shape.channels}};
}

Predictor::Outputs Predictor::run(const Tensor& images, const Views& views) {
  if (images.shape().empty() || images.shape()[0] < 1) fail("a prediction needs at least one image");
  const int64_t count = images.shape()[0];
  const int replicas = backend_->replicas();
  const auto batch = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(ceil_div(count, replicas))));
  const std::scoped_lock lock(turn_);
  std::unique_ptr<Program>& program = programs_[batch];
  if (!program) program = backend_->compile(graph_, batch);
  const DType dtype = graph_.type(graph_.inputs().at(kImagesInput)).dtype;
  const TensorMap results = mean_over_views(images, views, [&](const Tensor& view) {
    return program->run({{kImagesInput, with_rows(converted(view, dtype), batch * replicas)}});
  });
  return {with_rows(results.at(kLogitsOutput), count),
          feature_count() > 0 ? with_rows(results.at(kFeaturesOutput), count) : Tensor()};
}

std::span<std::byte> example_bytes(Tensor& batch, int64_t index) {
  const size_t size = batch.bytes().size() / batch.shape()[0];
  return batch.bytes().subspan(index * size, size);
}

}  // namespace resnet
