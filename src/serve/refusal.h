#pragma once

#include "core/error.h"

namespace resnet::serve {

/// gRPC's status codes, by their numbers.
enum class Code {
  Ok = 0,
  InvalidArgument = 3,
  DeadlineExceeded = 4,
  NotFound = 5,
  ResourceExhausted = 8,
  FailedPrecondition = 9,
  Unimplemented = 12,
  Internal = 13,
  Unavailable = 14,
  Unauthenticated = 16,
};

/// Such as "INVALID_ARGUMENT".
constexpr std::string_view name_of(Code code) {
  switch (code) {
    case Code::Ok: return "OK";
    case Code::InvalidArgument: return "INVALID_ARGUMENT";
    case Code::DeadlineExceeded: return "DEADLINE_EXCEEDED";
    case Code::NotFound: return "NOT_FOUND";
    case Code::ResourceExhausted: return "RESOURCE_EXHAUSTED";
    case Code::FailedPrecondition: return "FAILED_PRECONDITION";
    case Code::Unimplemented: return "UNIMPLEMENTED";
    case Code::Unavailable: return "UNAVAILABLE";
    case Code::Unauthenticated: return "UNAUTHENTICATED";
    case Code::Internal: break;
  }
  return "INTERNAL";
}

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
