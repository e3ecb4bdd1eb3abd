#pragma once

#include <string>
#include <vector>

namespace resnet {

struct NamedClass {
  std::string name;         ///< in the spelling of `class_name`
  std::string description;  ///< if there is one, the network reads it in place of the name
};

/// The value of --classes: "daisy,tulip", or several lines, or the path of a file of such lines. Each item is
/// NAME or "NAME: DESCRIPTION". Throws Error unless there are at least two, with different names.
std::vector<NamedClass> parse_classes(const std::string& setting);

}  // namespace resnet
