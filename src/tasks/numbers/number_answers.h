#pragma once

#include "tasks/task.h"

namespace resnet {

/// For `Task::answer_format`. With one column, a field is a number, and with several a list.
std::unique_ptr<AnswerFormat> number_answer_format(const Readout& readout,
                                                   const std::vector<std::string>& columns);

}  // namespace resnet
