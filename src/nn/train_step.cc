#include <algorithm>
#include <mutex>
#include <numeric>

#include "core/error.h"
#include "core/random.h"
#include "core/thread_pool.h"
#include "nn/averages.h"
#include "nn/body.h"
#include "nn/step.h"

namespace resnet {
namespace {

Tensor rows_of(const Tensor& tensor, int64_t first, int64_t count) {
  Shape shape = tensor.shape();
  if (shape.at(0) == count) return tensor;
  const size_t row_bytes = tensor.bytes().size() / shape[0];
  shape[0] = count;
  Tensor part(tensor.dtype(), shape);
  std::ranges::copy(tensor.bytes().subspan(first * row_bytes, count * row_bytes), part.bytes().begin());
  return part;
}

}  // namespace

void initialize_variables(Backend& backend, const std::vector<Variable>& variables, uint64_t seed,
                          int threads) {
  std::mutex backend_mutex;
  ThreadPool(threads).for_each(std::ssize(variables), [&](int64_t index, int /*thread*/) {
    const Tensor value = initial_value(variables[index], seed);
    const std::scoped_lock lock(backend_mutex);
    backend.set_variable(variables[index].name, value);
  });
}

TrainStep::TrainStep(Backend& backend, const StepGraphs& graphs, int64_t micro_batch_size)
    : options_(graphs.options),
      rows_per_run_(micro_batch_size * backend.replicas()),
      rank_(backend.group().rank()) {
  if (graphs.accumulate) accumulate_ = backend.compile(*graphs.accumulate, micro_batch_size);
  apply_ = backend.compile(graphs.apply, micro_batch_size);
  initialize_variables(backend, graphs.accumulators, 0, 1);
}

std::vector<TensorMap> TrainStep::feeds(const StepBatch& batch, double learning_rate, uint64_t seed,
                                        int64_t step) const {
  const int64_t rows = rows_per_run_ * options_.micro_batches;
  const auto scalar = [](double value) { return Tensor(DType::F32, {}, {value}); };
  const auto require_rows = [rows](const Tensor& part) {
    if (part.shape().at(0) != rows) fail("a step takes {} examples, not {}", rows, part.shape()[0]);
  };
  require_rows(batch.images);
  for (const auto& [name, target] : batch.targets) require_rows(target);
  Tensor key(DType::I32, {2});
  key.values<int32_t>()[0] = static_cast<int32_t>(mix_bits(seed));
  key.values<int32_t>()[1] = static_cast<int32_t>(step);
  std::vector<TensorMap> runs;
  for (int64_t first = 0; first < rows; first += rows_per_run_) {
    Tensor places(DType::I32, {rows_per_run_});
    const std::span<int32_t> place = places.values<int32_t>();
    std::iota(place.begin(), place.end(), static_cast<int32_t>(rank_ * rows + first));
    const Tensor examples = rows_of(batch.images, first, rows_per_run_);
    runs.push_back(
        {{kImagesInput, examples},
         {kFeaturesInput, examples},
         {kRandomKeyInput, key},
         {kExampleIndexInput, places},
         {kProgressInput, scalar(static_cast<double>(step) / static_cast<double>(options_.total_steps))}});
    for (const auto& [name, target] : batch.targets)
      runs.back()[name] = rows_of(target, first, rows_per_run_);
  }
  if (accumulate_) runs.emplace_back();
  runs.back()[kLearningRateInput] = scalar(learning_rate);
  runs.back()[kAverageRateInput] = scalar(average_rate(options_.average_decay, step));
  return runs;
}

PendingOutputs TrainStep::start(const StepBatch& batch, double learning_rate, uint64_t seed, int64_t step,
                                const std::function<bool()>& abandon) {
  const std::vector<TensorMap> runs = feeds(batch, learning_rate, seed, step);
  std::vector<PendingOutputs> pending;
  pending.reserve(runs.size());
  for (const TensorMap& inputs : runs) {
    if (abandon && &inputs != &runs.back() && abandon()) return {};
    pending.push_back((&inputs == &runs.back() ? apply_ : accumulate_)->start(inputs));
  }
  // Waiting for every run, and not the last alone, lets the failure of any of them through.
  return [pending = std::move(pending)] {
    TensorMap outputs;
    for (const PendingOutputs& wait : pending) outputs = wait();
    return outputs;
  };
}

std::vector<KernelProfile> TrainStep::profile(const StepBatch& batch, double learning_rate) {
  const std::vector<TensorMap> runs = feeds(batch, learning_rate, 0, 0);
  std::vector<KernelProfile> kernels;
  for (const TensorMap& inputs : runs) {
    std::ranges::copy((&inputs == &runs.back() ? apply_ : accumulate_)->profile(inputs),
                      std::back_inserter(kernels));
  }
  return kernels;
}

}  // namespace resnet
