#include "tasks/task.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "core/error.h"

namespace resnet {

std::vector<int32_t> Task::answer(std::span<const float> logits, const Thresholds& thresholds) const {
  std::vector<int32_t> classes;
  for (const RankedClass& each : decide(logits, /*top_k=*/0, thresholds)) classes.push_back(each.index);
  std::ranges::sort(classes);
  return classes;
}

void require_metrics_for(const Task& task, const Model& custom) {
  if (task.takes_several_labels() && !custom.metrics.empty())
    fail("the metric '{}' takes one label, and with --task {} an image has several; leave it out",
         custom.metrics.begin()->first, task.name());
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

std::vector<RankedClass> ranked(std::vector<RankedClass> classes, std::span<const float> logits, int top_k) {
  const int64_t present = std::ranges::count_if(classes, &RankedClass::present);
  const int64_t kept = std::clamp<int64_t>(top_k, present, std::ssize(classes));
  std::ranges::partial_sort(classes, classes.begin() + kept, {}, [&](const RankedClass& each) {
    return std::tuple(!each.present, -logits[each.index], each.index);
  });
  classes.resize(kept);
  return classes;
}

}  // namespace resnet
