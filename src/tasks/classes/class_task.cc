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
                            const Thresholds& thresholds) const {
  return answer(logits, thresholds) == answer(other, thresholds);
}

const ClassTask& with_classes(const Task& task, std::string_view purpose) {
  const auto* class_task = dynamic_cast<const ClassTask*>(&task);
  if (class_task == nullptr) fail_usage("{} needs classes, and --task {} has none", purpose, task.name());
  return *class_task;
}

std::unique_ptr<AnswerFormat> answer_format_of(const CheckpointInfo& model,
                                               const std::vector<std::string>& names, int top_k) {
  const Task& task = task_named(model.task);
  const Thresholds& thresholds = model.calibration.thresholds;
  if (thresholds.empty()) return task.answer_format(names, top_k);
  return with_classes(task, "a threshold").decision_format(names, top_k, thresholds);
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
