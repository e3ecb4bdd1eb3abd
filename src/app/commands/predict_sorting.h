#pragma once

#include "runtime/batch_prediction.h"
#include "tasks/classes/class_task.h"

namespace resnet {

/// The folder of `predict --sort_into`. Nothing in it is ever replaced.
class SortedFolder {
 public:
  /// An answer is doubtful below the probability `sure`. Throws Error unless the folder can be written.
  SortedFolder(std::string path, const std::vector<std::string>& classes, const Task& task, double sure);

  /// Links or copies the file into the folder of each class of the answer. Throws Error.
  void add(const std::string& file, const Answer& answer);
  void announce() const;

 private:
  std::string path_;
  const ClassTask& task_;
  double sure_;
  std::vector<std::string> folders_;  ///< for each class
  int64_t sorted_ = 0, doubtful_ = 0;
};

}  // namespace resnet
