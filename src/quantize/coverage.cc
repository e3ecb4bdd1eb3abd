#include "quantize/coverage.h"

#include <algorithm>
#include <map>

#include "tasks/classes/class_task.h"

namespace resnet {
namespace {

const ClassTask* class_task_of(const CheckpointInfo& model) {
  return dynamic_cast<const ClassTask*>(&task_named(model.task));
}

}  // namespace

std::vector<AnsweredClasses> answered_classes(const CheckpointInfo& model, const Matrix& logits) {
  std::vector<AnsweredClasses> answers(logits.rows());
  const ClassTask* task = class_task_of(model);
  if (task == nullptr) return answers;
  for (int64_t row = 0; row < logits.rows(); ++row)
    answers[row] = task->answer(logits[row], model.calibration.thresholds);
  return answers;
}

std::vector<int32_t> classes_reached(std::span<const AnsweredClasses> answers) {
  std::map<int32_t, size_t> counts;
  for (const AnsweredClasses& answer : answers) {
    for (const int32_t index : answer) ++counts[index];
  }
  std::vector<int32_t> reached;
  for (const auto& [index, count] : counts) {
    if (count < answers.size()) reached.push_back(index);
  }
  return reached;
}

int64_t classes_to_reach(const CheckpointInfo& model) {
  constexpr int64_t kEnoughOfMany = 10;
  if (class_task_of(model) == nullptr) return 0;
  return std::min(std::ssize(model.classes) / 2 + 1, kEnoughOfMany);
}

std::optional<LostClass> find_lost_class(std::span<const AnsweredClasses> exact,
                                         std::span<const AnsweredClasses> rounded) {
  // Fewer could be images that lie on the class's edge, which any rounding moves across.
  constexpr int64_t kFewestLost = 3;
  std::map<int32_t, LostClass> classes;
  for (size_t image = 0; image < exact.size(); ++image) {
    for (const int32_t index : exact[image]) {
      LostClass& tally = classes.try_emplace(index, LostClass{index}).first->second;
      ++tally.images;
      if (std::ranges::binary_search(rounded[image], index)) ++tally.kept;
    }
  }
  for (const auto& [index, tally] : classes) {
    const int64_t lost = tally.images - tally.kept;
    if (lost >= kFewestLost && lost > tally.kept) return tally;
  }
  return std::nullopt;
}

}  // namespace resnet
