#include "inspect/calibrate/goals.h"

#include <algorithm>
#include <charconv>

#include "core/error.h"
#include "io/text.h"

namespace resnet {
namespace {

/// The number after the last equals sign, if that is all there is.
std::optional<double> share_in(std::string_view item) {
  const size_t equals = item.rfind('=');
  if (equals == std::string_view::npos) return std::nullopt;
  const std::string_view text = trim(item.substr(equals + 1));
  double share = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), share);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(share) : std::nullopt;
}

void require_share(const char* flag, double share, std::string_view item) {
  if (share > 0 && share < 1) return;
  fail_usage("--{} takes a class and a share above 0 and below 1, such as rust=0.95, not '{}'", flag, item);
}

}  // namespace

std::vector<ClassGoal> parse_goals(const char* flag, std::string_view text) {
  std::vector<ClassGoal> goals;
  while (!text.empty()) {
    // An item ends at the first comma that follows a share.
    size_t end = text.find(',');
    while (end != std::string_view::npos && !share_in(text.substr(0, end))) end = text.find(',', end + 1);
    const std::string_view item = text.substr(0, end);
    const double share = share_in(item).value_or(0);
    require_share(flag, share, item);
    goals.push_back({std::string(item.substr(0, item.rfind('='))), share});
    text.remove_prefix(std::min(item.size() + 1, text.size()));
  }
  return goals;
}

void validate_goals(const char* flag, const std::vector<ClassGoal>& goals) {
  for (const auto& [name, share] : goals) require_share(flag, share, fmt::format("{}={}", name, share));
}

}  // namespace resnet
