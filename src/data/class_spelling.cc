#include "data/class_spelling.h"

#include <algorithm>

#include "data/classes.h"
#include "formats/imagenet_classes.h"

namespace resnet {

std::vector<std::string> spelled_as_in(const std::vector<std::string>& data,
                                       const std::vector<std::string>& model) {
  if (model != imagenet_names()) return model;
  for (const std::vector<std::string>& spelling : {model, imagenet_synsets()}) {
    const ClassPositions positions(spelling);
    const auto known =
        std::ranges::count_if(data, [&](const std::string& name) { return positions.of(name) >= 0; });
    // Another list of all the names agrees with ours on many, and is matched by its order.
    const bool is_other_list = data.size() == model.size() && known < std::ssize(data);
    if (known > 0 && !is_other_list) return spelling;
  }
  return numbered_classes(std::ssize(model));
}

}  // namespace resnet
