#pragma once

#include <memory>
#include <optional>
#include <string>

#include "app/cli/console.h"
#include "io/progress.h"

namespace resnet {

/// A `Progress` that shows a bar from its first call, when the total is known, until it is destroyed.
inline Progress progress_bar(const std::string& label, const std::string& unit) {
  return [=, bar = std::make_shared<std::optional<ProgressBar>>()](int64_t done, int64_t total) {
    ProgressBar& shown = bar->has_value() ? **bar : bar->emplace(label, unit, total, done);
    shown.update(done);
  };
}

}  // namespace resnet
