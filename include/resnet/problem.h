#pragma once

#include <string>

namespace resnet {

/// Something wrong with a data set.
struct Problem {
  std::string file;
  std::string kind;  ///< a word for programs, such as "unreadable" or "duplicate"
  std::string message;
  /// An error, and no mere warning: the file cannot be used.
  bool fatal = false;
};

}  // namespace resnet
