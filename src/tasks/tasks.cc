// The table of tasks.
#include "tasks/task.h"

namespace resnet {

const Task& multiclass_task();
const Task& multilabel_task();
const Task& regression_task();
const Task& anomaly_task();

std::vector<const Task*> all_tasks() {
  return {&multiclass_task(), &multilabel_task(), &regression_task(), &anomaly_task()};
}

}  // namespace resnet
