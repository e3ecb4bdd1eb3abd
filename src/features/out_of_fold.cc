#include "features/out_of_fold.h"

#include <algorithm>
#include <cmath>

#include "core/shape.h"
#include "data/loader/sampler.h"
#include "runtime/passes/forward_pass.h"

namespace resnet {
namespace {

constexpr int kFolds = 5;
constexpr int64_t kBatchOnReplica = 128;

/// Each row is scaled to a variance of 1, which suits Adam's rate whatever the network.
Batch batch_of(const Matrix& features, std::vector<int64_t> rows) {
  const int64_t width = features.columns();
  Tensor values(DType::F32, {std::ssize(rows), width});
  for (size_t i = 0; i < rows.size(); ++i) {
    if (rows[i] == Batch::kNoExample) continue;
    const std::span<float> row = values.values<float>().subspan(i * width, width);
    std::ranges::copy(features[rows[i]], row.begin());
    scale_to_unit_length(row);
    for (float& value : row) value *= std::sqrt(static_cast<float>(width));
  }
  return {values, std::move(rows)};
}

Network linear_classifier(int64_t width, int64_t classes) {
  const auto function = [](Scope scope, Value features, const ModelContext& context) {
    const DenseLayer layer = {.units = context.classes, .initializer = Initializer{}};
    return ModelOutputs{dense(scope / "out_of_fold", features, layer)};
  };
  return {function, {classes}, {DType::F32, {kBatch, width}}};
}

/// Leaves the classifier on the back end.
void fit(const Network& network, const Matrix& features, const std::vector<int64_t>& rows,
         const DataSplit& labelled, const Task& task, Backend& backend, const Monitor& monitor) {
  // scikit-learn's C for rows of length 1. So strong a penalty keeps the classifier from learning wrong
  // labels.
  constexpr double kInversePenalty = 3;
  constexpr double kPeakRate = 0.01;
  constexpr int64_t kEpochs = 5, kFewestSteps = 300;
  const int64_t count = std::ssize(rows);
  const double decay = fraction(features.columns(), count) / kInversePenalty;
  const StepGraphs graphs =
      build_step(network, {.optimizer = {.kind = Optimizer::Adam, .weight_decay = decay},
                           .objective = task.objective({}),
                           .replicas = backend.replicas()});
  initialize_variables(backend, graphs.variables, /*seed=*/0);
  TrainStep step(backend, graphs, kBatchOnReplica);

  const int64_t batch_size = kBatchOnReplica * backend.replicas();
  const int64_t steps = std::max(kFewestSteps, ceil_div(kEpochs * count, batch_size));
  for (int64_t index = 0; index < steps; ++index) {
    monitor.poll();
    std::vector<int64_t> chosen(batch_size);
    for (int64_t i = 0; i < batch_size; ++i)
      chosen[i] = rows[shuffled_index(count, /*seed=*/0, index * batch_size + i)];
    const Batch batch = batch_of(features, std::move(chosen));
    const double rate = kPeakRate * fraction(steps - index, steps);
    step.start({batch.images, task.targets(batch, labelled, network.context.classes, {})}, rate, /*seed=*/0,
               index)();
  }
}

BatchSource batches_of(const Matrix& features, const std::vector<int64_t>& rows, int64_t batch_size) {
  return [&, batch_size, next = rows.begin()]() mutable -> std::optional<Batch> {
    if (next == rows.end()) return std::nullopt;
    std::vector<int64_t> chosen(batch_size, Batch::kNoExample);
    const int64_t count = std::min(batch_size, rows.end() - next);
    std::copy_n(std::exchange(next, next + count), count, chosen.begin());
    return batch_of(features, std::move(chosen));
  };
}

}  // namespace

Matrix out_of_fold_logits(const Matrix& features, const DataSplit& labelled, int64_t classes,
                          const Task& task, Backend& backend, const Monitor& monitor) {
  const Network network = linear_classifier(features.columns(), classes);
  ForwardPass pass(backend, inference_graph(network), kLogitsOutput, kBatchOnReplica);
  Matrix logits(features.rows(), classes, "the logits");
  for (uint64_t fold = 0; fold < kFolds; ++fold) {
    monitor.progress(
        {"Checking the labels", static_cast<int64_t>(fold) * features.rows(), kFolds * features.rows()});
    std::vector<int64_t> held, others;
    for (int64_t row = 0; row < features.rows(); ++row)
      (labelled.side_keys()[row] % kFolds == fold ? held : others).push_back(row);
    if (held.empty() || others.empty()) continue;
    fit(network, features, others, labelled, task, backend, monitor);
    const auto keep = [&](std::span<const float> row, int64_t index) {
      std::ranges::copy(row, logits[index].begin());
    };
    pass.run(batches_of(features, held, pass.batch_size()), keep, "", std::ssize(held), Monitor());
  }
  return logits;
}

}  // namespace resnet
