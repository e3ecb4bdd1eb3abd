#pragma once

#include <map>

#include "data/sources/files/file_facts.h"
#include "resnet/config.h"

namespace resnet {

/// A listed file that has been looked at.
struct ImageFile {
  std::string path;
  std::string class_name;
  FileFacts facts;
  int32_t label = -1;

  bool is_usable() const { return facts.state == FileFacts::State::Image; }
};
using ImageFiles = std::vector<ImageFile>;
using FilesOfSplits = std::map<Split, ImageFiles>;

}  // namespace resnet
