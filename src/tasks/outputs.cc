#include "tasks/outputs.h"

#include <nlohmann/json.hpp>

#include "io/json.h"

namespace resnet {

void add_familiarity(OrderedJson& answer, const Familiarity& familiarity) {
  answer[kUnknownOutput] = familiarity.is_unknown;
  answer[kFamiliarityOutput] = shortest_double(familiarity.score);
}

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
