#include "data/split.h"

namespace resnet {

std::vector<int64_t> class_counts(const Split& split, int64_t classes) {
  std::vector<int64_t> counts(classes);
  for (int32_t label : split.labels) {
    if (label >= 0) ++counts.at(label);
  }
  return counts;
}

}  // namespace resnet
