#include "tasks/outputs.h"

namespace resnet {

std::vector<std::string_view> spelled(const TaskOutput& output, const OutputValues& values,
                                      std::span<const std::string> class_names) {
  const std::vector<double>& row = values.at(output.spells);
  if (!output.for_each_class) return {class_names[static_cast<size_t>(row.at(0))]};
  std::vector<std::string_view> names(row.size());
  for (size_t index = 0; index < row.size(); ++index) {
    if (row[index] != 0) names[index] = class_names[index];
  }
  return names;
}

}  // namespace resnet
