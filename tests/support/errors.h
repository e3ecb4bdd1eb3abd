#pragma once

#include <gmock/gmock.h>

#include <string>

#include "resnet/error.h"

namespace resnet {

/// The message of the Error that `action` throws, or "no error".
template <class Action>
std::string error_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

using testing::HasSubstr;

}  // namespace resnet
