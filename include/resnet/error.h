#pragma once

#include <stdexcept>

namespace resnet {

/// Every failure of the library. The message names the file or node, the cause, and the way out.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A request that is wrong in itself, whatever the files hold. The command exits with status 2.
class UsageError : public Error {
 public:
  using Error::Error;
};

}  // namespace resnet
