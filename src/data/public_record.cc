#include "data/public_record.h"

#include <algorithm>

namespace resnet {

std::string public_record(std::string_view record) {
  Provenance whole = parse_provenance(record);
  whole.copied = {};  // they are among `trained`, and so have no hold-out of their own
  std::vector<TrainedImages> stages = whole.own_stages();
  stages.insert(stages.end(), whole.earlier.begin(), whole.earlier.end());
  if (stages.empty()) return std::string(record);
  // A smaller hold-out lies inside a larger one, so no stage was trained on the smallest.
  const double held_out = std::ranges::min(stages, {}, &TrainedImages::held_out).held_out;
  return serialize_provenance({.label_offset = whole.label_offset,
                               .validation_fraction = whole.validation_fraction,
                               .replaces_copies = whole.replaces_copies,
                               .by_groups = whole.by_groups,
                               .trained = {.complete = false, .held_out = held_out}});
}

}  // namespace resnet
