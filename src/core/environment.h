#pragma once

#include <cstdlib>
#include <string>

namespace resnet {

/// A variable of the environment, or `otherwise` if it is unset or empty.
inline std::string environment(const char* name, const std::string& otherwise = {}) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : otherwise;
}

}  // namespace resnet
