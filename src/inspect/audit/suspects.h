#pragma once

#include "features/linear/fits.h"
#include "tasks/classes/class_task.h"

namespace resnet {

/// An image for which a linear model that never saw it gives another answer than its label.
struct SuspectLabel {
  int64_t example = 0;
  std::vector<int32_t> answer;                ///< if that is classes
  std::vector<std::string> answered_numbers;  ///< otherwise
  /// Of all its classes together. With numbers, the chance of so large a miss.
  double probability_of_label = 0;
};

/// Each gives the most doubtful first, and throws Interrupted.
std::vector<SuspectLabel> suspect_classes(const LinearProblem& problem, const ClassTask& task,
                                          const Monitor& monitor);
std::vector<SuspectLabel> suspect_numbers(LinearProblem problem, const std::vector<std::string>& columns,
                                          const Monitor& monitor);

/// For people.
std::string describe_answer(const SuspectLabel& suspect, const std::vector<std::string>& class_names);

}  // namespace resnet
