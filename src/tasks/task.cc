#include "tasks/task.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/error.h"

namespace resnet {

Readout Task::readout_for(const DataSplit& /*train*/, const std::vector<std::string>& /*names*/) const {
  return {};
}

Objective Task::objective(const LossOptions& /*options*/) const {
  fail_usage("--task {} has no loss", name());
}

TensorMap Task::targets(const Batch& /*batch*/, const DataSplit& /*split*/, int64_t /*classes*/,
                        std::span<const float> /*class_weights*/) const {
  return {};
}

std::vector<float> Task::balanced_weights(const DataSplit& /*split*/, int64_t /*classes*/) const {
  fail_usage("--task {} has no classes to weigh; leave --class_weights out", name());
}

void Task::require_suits(const Model& custom) const {
  if (custom.metrics.empty()) return;
  fail("the metric '{}' takes one label, and so does not suit --task {}; leave it out",
       custom.metrics.begin()->first, name());
}

const Criterion& Task::criterion_named(std::string_view criterion) const {
  const std::span<const Criterion> all = criteria();
  const auto found = std::ranges::find(all, criterion, &Criterion::name);
  if (found == all.end())
    fail_usage("--task {} has no score '{}'; choose another, such as {}", name(), criterion, headline().name);
  return *found;
}

std::vector<RankedClass> Task::decide(std::span<const float> logits, int /*top_k*/,
                                      const Thresholds& /*thresholds*/) const {
  require_finite(logits);
  return {};
}

std::vector<int> Task::explained(const Decision& decision) const {
  std::vector<int> all(decision.logits.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

std::vector<TaskOutput> outputs_of(const CheckpointInfo& model) {
  std::vector<TaskOutput> outputs = task_named(model.task).outputs(model);
  if (model.calibration.unknown)
    outputs.insert(outputs.end(), {{kUnknownOutput, TaskOutput::Type::Flag}, {kFamiliarityOutput}});
  return outputs;
}

bool all_finite(std::span<const float> logits) {
  return std::ranges::all_of(logits, [](float logit) { return std::isfinite(logit); });
}

void require_finite(std::span<const float> logits) {
  if (!all_finite(logits))
    fail("the model's output is NaN or infinite; check the input, or use another checkpoint");
}

Value weighted(Value losses, const char* weights) {
  const Type per_example = {DType::F32, {kBatch}};
  if (!losses || Type{losses.dtype(), losses.shape()} != per_example) {
    fail("the loss function must return {}, a loss for each example; reduce only over the classes",
         to_string(per_example));
  }
  return losses * losses.graph().input(weights, per_example);
}

const Task& task_named(std::string_view name) {
  for (const Task* task : all_tasks()) {
    if (task->name() == name) return *task;
  }
  fail("the task '{}' is unknown to this release; use a newer one", name);
}

const Task& task_of(const DataConfig& config) { return task_named(config.task.value_or(kDefaultTask)); }

std::vector<std::string> task_names() {
  std::vector<std::string> names;
  for (const Task* task : all_tasks()) names.emplace_back(task->name());
  return names;
}

std::vector<std::string> criterion_names() {
  std::vector<std::string> names;
  for (const Task* task : all_tasks()) {
    for (const Criterion& criterion : task->criteria()) {
      if (std::ranges::count(names, criterion.name) == 0) names.push_back(criterion.name);
    }
  }
  return names;
}

}  // namespace resnet
