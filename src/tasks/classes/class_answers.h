#pragma once

#include "tasks/classes/class_task.h"

namespace resnet {

/// Whether each class that is listed says if it is present. With one class to an image, the first always is.
enum class Presence { Implied, Shown };

/// For `Task::answer_format`: classes with their probabilities, the answer first. With `thresholds` the
/// answer need not be the likeliest, so they are shown too.
std::unique_ptr<AnswerFormat> class_answer_format(const ClassTask& task,
                                                  const std::vector<std::string>& names, int top_k,
                                                  Presence presence, const Thresholds& thresholds = {});

}  // namespace resnet
