#pragma once

#include <fmt/core.h>

#include <memory>
#include <new>
#include <string>
#include <utility>

#include "resnet/error.h"

namespace resnet {

/// The process has run out of memory, file descriptors or threads. It is no Error, so that nothing takes it
/// for a fault of the file in hand and passes over that. The public functions turn it into one.
class OutOfResources : public std::bad_alloc {
 public:
  explicit OutOfResources(std::string message)
      : message_(std::make_shared<std::string>(std::move(message))) {}
  const char* what() const noexcept override { return message_->c_str(); }

 private:
  std::shared_ptr<const std::string> message_;  ///< shared, since copying an exception must not throw
};

/// Throws an Error with a formatted message.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

/// Throws a UsageError with a formatted message.
template <class... Args>
[[noreturn]] void fail_usage(fmt::format_string<Args...> format, Args&&... args) {
  throw UsageError(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace resnet
