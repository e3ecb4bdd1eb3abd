#include "runtime/predictor.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "core/error.h"
#include "core/shape.h"
#include "graph/mixed_precision.h"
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

Predictor::Predictor(Checkpoint checkpoint, std::unique_ptr<Backend> backend, DType precision)
    : graph_(with_mixed_precision(checkpoint.inference, precision)), backend_(std::move(backend)) {
  for (const Variable& variable : graph_.variables()) {
    backend_->set_variable(variable.name, checkpoint.tensors.at(variable.name));
    checkpoint.tensors.erase(variable.name);
  }
  model_ = static_cast<CheckpointInfo&&>(checkpoint);
}

int64_t Predictor::feature_count() const {
  const auto found = graph_.outputs().find(kFeaturesOutput);
  return found == graph_.outputs().end() ? 0 : graph_.type(found->second).shape.back();
}

Tensor Predictor::make_batch(int64_t count) const {
  const ImageShape shape = model_.preprocessing.shape();
  return {model_.preprocessing.dtype(), {count, shape.height, shape.width, shape.channels}};
}

Predictor::Outputs Predictor::run(const Tensor& images) {
  if (images.shape().empty() || images.shape()[0] < 1) fail("a prediction needs at least one image");
  const int64_t count = images.shape()[0];
  const int replicas = backend_->replicas();
  const auto batch = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(ceil_div(count, replicas))));
  std::unique_ptr<Program>& program = programs_[batch];
  if (!program) program = backend_->compile(graph_, batch);
  const TensorMap results = program->run({{kImagesInput, with_rows(images, batch * replicas)}});
  return {with_rows(results.at(kLogitsOutput), count),
          feature_count() > 0 ? with_rows(results.at(kFeaturesOutput), count) : Tensor()};
}

std::span<std::byte> example_bytes(Tensor& batch, int64_t index) {
  const size_t size = batch.bytes().size() / batch.shape()[0];
  return batch.bytes().subspan(index * size, size);
}

std::vector<RankedClass> rank_classes(std::span<const float> logits, int count) {
  if (!std::ranges::all_of(logits, [](float logit) { return std::isfinite(logit); })) {
    fail("the model's output is NaN or infinite; with --dtype fp16 try fp32, else another checkpoint");
  }
  std::vector<int> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  const auto kept = std::min<int64_t>(count, std::ssize(order));
  std::ranges::partial_sort(order, order.begin() + kept, {},
                            [&](int index) { return std::pair(-logits[index], index); });

  const double top = std::ranges::max(logits);
  double total = 0;
  for (float logit : logits) total += std::exp(logit - top);
  std::vector<RankedClass> ranked;
  for (int index : std::span(order).first(kept)) {
    ranked.push_back({index, static_cast<float>(std::exp(logits[index] - top) / total)});
  }
  return ranked;
}

}  // namespace resnet
