#pragma once

#include <map>

#include "data/sources/files/file_facts.h"
#include "resnet/split.h"

namespace resnet {

/// A listed file that has been looked at.
struct ImageFile {
  std::string path;
  std::vector<std::string> class_names;  ///< exactly one, unless the options allow several
  FileFacts facts;
  std::vector<int32_t> labels;  ///< their places among the classes, ascending; -1 for one that has none

  bool is_usable() const { return facts.state == FileFacts::State::Image; }
};
using ImageFiles = std::vector<ImageFile>;
using FilesOfSplits = std::map<Split, ImageFiles>;

}  // namespace resnet
