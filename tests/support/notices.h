#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "core/context.h"

namespace resnet {

/// Collects the notices of this thread, and of the threads that it starts, for as long as it lives.
class Notices {
 public:
  std::vector<std::string> lines() const {
    const std::scoped_lock lock(mutex_);
    return lines_;
  }

 private:
  mutable std::mutex mutex_;
  std::vector<std::string> lines_;
  ContextScope scope_{{.on_notice = [this](Severity /*severity*/, std::string_view line) {
    const std::scoped_lock lock(mutex_);
    lines_.emplace_back(line);
  }}};
};

}  // namespace resnet
