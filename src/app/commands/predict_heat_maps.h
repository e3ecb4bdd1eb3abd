#pragma once

#include "runtime/batch_prediction.h"

namespace resnet {

struct SavedHeatMap {
  int index = 0;  ///< the class or column that it explains
  std::string path;
  Tensor evidence;
};

/// The folder of `predict --heatmaps`. It repeats the images' own folders, so that no two names collide.
class HeatMapFolder {
 public:
  /// Throws Error unless the folder can be written, and the model has heat maps. `asked` is the class of
  /// --class.
  HeatMapFolder(std::string path, const std::vector<std::string>& files, Predictor& predictor,
                std::optional<int> asked);

  /// The one that was asked for, or else those that explain the answer.
  std::vector<SavedHeatMap> save(const std::string& file, const Answer& answer) const;

 private:
  std::string path_;
  Predictor& predictor_;
  std::optional<int> asked_;
  size_t common_length_ = 0;  ///< of the folder that holds all the files
};

}  // namespace resnet
