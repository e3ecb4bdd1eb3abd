#include "train/config/task_settings.h"

#include "core/error.h"
#include "tasks/task.h"

namespace resnet {

void require_suits_task(const TrainConfig& c) {
  const Task& task = task_of(c);
  const auto refuse = [&](bool is_asked, const char* flag, const char* cause) {
    if (is_asked) fail_usage("--task {} {}; leave --{} out", task.name(), cause, flag);
  };
  task.require_suits(c.custom);
  if (c.best_metric) task.criterion_named(*c.best_metric);
  if (task.measures()) {
    refuse(c.class_weights == "balanced", "class_weights", "has no classes to weigh");
    refuse(c.classes.has_value(), "classes", "has no classes to name");
    refuse(c.labels_file.has_value(), "labels_file", "has no classes to name");
    refuse(c.label_smoothing > 0, "label_smoothing", "has no classes to smooth over");
    refuse(c.bce_loss.value_or(false), "bce_loss", "has no classes");
    refuse(c.use_synthetic_data.value_or(false), "use_synthetic_data", "needs real images");
  }
  if (task.remembers()) {
    refuse(c.time_budget.has_value(), "time_budget", "takes one pass over the images");
    refuse(c.max_model_mb.has_value(), "max_model_mb", "has one network, unless --pretrained names another");
    refuse(c.random_flip.value_or(false), "random_flip", "remembers the images as they are");
  } else {
    refuse(c.false_alarms.has_value(), "false_alarms", "raises no alarms, as --task anomaly does");
    refuse(c.good_class.has_value(), "good_class", "has no good images, as --task anomaly has");
  }
}

}  // namespace resnet
