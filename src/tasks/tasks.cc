// The table of tasks.
#include "core/error.h"
#include "tasks/task.h"

namespace resnet {

const Task& multiclass_task();
const Task& multilabel_task();

namespace {

std::vector<const Task*> all_tasks() { return {&multiclass_task(), &multilabel_task()}; }

}  // namespace

const Task& task_named(std::string_view name) {
  for (const Task* task : all_tasks()) {
    if (task->name() == name) return *task;
  }
  fail("the task '{}' is unknown to this release; use a newer one", name);
}

std::vector<std::string> task_names() {
  std::vector<std::string> names;
  for (const Task* task : all_tasks()) names.emplace_back(task->name());
  return names;
}

}  // namespace resnet
