#pragma once

#include <fmt/core.h>

#include <string_view>
#include <utility>

#include "core/context.h"

namespace resnet {

/// Hands one line to the listener of this thread's context.
inline void post_notice(std::string_view line, Severity severity = Severity::Notice) {
  if (const Context context = current_context(); context.on_notice) context.on_notice(severity, line);
}

/// Tells the user something that is no failure, such as a choice made for them or a file passed over.
template <class... Args>
void notice(fmt::format_string<Args...> format, Args&&... args) {
  post_notice(fmt::format(format, std::forward<Args>(args)...));
}

/// A notice of what no other process of the job may have seen, such as a damaged image in this one's share.
template <class... Args>
void warn(fmt::format_string<Args...> format, Args&&... args) {
  post_notice(fmt::format(format, std::forward<Args>(args)...), Severity::Warning);
}

}  // namespace resnet
