#include "tasks/classes/class_task.h"

#include <algorithm>
#include <tuple>

#include "core/error.h"

namespace resnet {

std::vector<int32_t> ClassTask::answer(std::span<const float> logits, const Thresholds& thresholds) const {
  std::vector<int32_t> classes;
  for (const RankedClass& each : decide(logits, /*top_k=*/0, thresholds)) classes.push_back(each.index);
  std::ranges::sort(classes);
  return classes;
}

bool ClassTask::same_answer(std::span<const float> logits, std::span<const float> other,
                            const CheckpointInfo& model) const {
  return answer(logits, model.calibration.thresholds) == answer(other, model.calibration.thresholds);
}

std::vector<int> ClassTask::explained(const Decision& decision) const {
  std::vector<int> classes;
  for (const RankedClass& each : decision.ranked) {
    if (each.present || classes.empty()) classes.push_back(each.index);
  }
  return classes;
}

const ClassTask& with_classes(const Task& task, std::string_view purpose) {
  const auto* class_task = dynamic_cast<const ClassTask*>(&task);
  if (class_task == nullptr) fail_usage("{} needs classes, and --task {} has none", purpose, task.name());
  return *class_task;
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
