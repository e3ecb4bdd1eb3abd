#include "tasks/score_sheet.h"

#include <fmt/core.h>

namespace resnet {

std::string percent(std::optional<double> share, int decimals) {
  return share ? fmt::format("{:.{}f}%", 100 * *share, decimals) : "-";
}

}  // namespace resnet
