#pragma once

#include "resnet/check.h"

namespace resnet::label {

/// The data and the network are named as for `check`.
struct Config : CheckConfig {
  std::optional<std::string> classes;
  std::optional<std::string> labels_csv;
  bool unlabelled = false;  ///< the data's folders and lists are not taken for labels
};

}  // namespace resnet::label
