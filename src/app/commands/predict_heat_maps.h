#pragma once

#include "runtime/batch_prediction.h"
#include "tasks/classes/class_task.h"

namespace resnet {

struct SavedHeatMap {
  int index = 0;  ///< the class that it explains
  std::string path;
  Tensor evidence;
};

/// The folder of `predict --heatmaps`. It repeats the images' own folders, so that no two names collide.
class HeatMapFolder {
 public:
  /// Throws Error unless the folder can be written, and the model has heat maps.
  HeatMapFolder(std::string path, const std::vector<std::string>& files, Predictor& predictor);

  /// One for each class of the answer, or if it has none for the likeliest.
  std::vector<SavedHeatMap> save(const std::string& file, const Answer& answer) const;

 private:
  std::string path_;
  Predictor& predictor_;
  const ClassTask& task_;
  size_t common_length_ = 0;  ///< of the folder that holds all the files
};

}  // namespace resnet
