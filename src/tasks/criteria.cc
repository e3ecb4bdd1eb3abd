#include "tasks/criteria.h"

#include <fmt/core.h>

namespace resnet {

std::string Criterion::describe(double score) const {
  return is_share ? fmt::format("{} {:.2f}%", label, 100 * score) : fmt::format("{} {:.4g}", label, score);
}

Criterion loss_criterion() {
  return {.name = "loss", .label = "loss", .is_share = false, .lower_is_better = true};
}

}  // namespace resnet
