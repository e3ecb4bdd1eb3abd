#pragma once

#include "core/error.h"

namespace resnet::serve {

/// gRPC's status codes, by their numbers.
enum class Code {
  Ok = 0,
  InvalidArgument = 3,
  NotFound = 5,
  ResourceExhausted = 8,
  FailedPrecondition = 9,
  Internal = 13,
  Unauthenticated = 16,
};

/// Ends one request, and nothing else.
class Refusal : public Error {
 public:
  Refusal(Code code, const std::string& message) : Error(message), code_(code) {}
  Code code() const { return code_; }

 private:
  Code code_;
};

template <class... Args>
[[noreturn]] void refuse(Code code, fmt::format_string<Args...> format, Args&&... args) {
  throw Refusal(code, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace resnet::serve
