#pragma once

#include <fmt/core.h>

#include <functional>
#include <string_view>
#include <utility>

namespace resnet {

using NoticeHandler = std::function<void(std::string_view line)>;

/// Sends later notices to `handler` and returns the previous one. An empty handler means standard error.
NoticeHandler set_notice_handler(NoticeHandler handler);

/// Hands one line to the handler. Safe from any thread; calls never overlap.
void post_notice(std::string_view line);

/// Tells the user something that is no failure, such as a choice made for them or a file passed over.
template <class... Args>
void notice(fmt::format_string<Args...> format, Args&&... args) {
  post_notice(fmt::format(format, std::forward<Args>(args)...));
}

/// Drops later notices, since another process of the job shows the same ones. Warnings still get through.
void mute_notices();

void post_warning(std::string_view line);

/// A notice of what no other process of the job may have seen, such as a damaged image in this one's share.
template <class... Args>
void warn(fmt::format_string<Args...> format, Args&&... args) {
  post_warning(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace resnet
