#pragma once

#include <map>
#include <string>
#include <vector>

#include "image/image.h"
#include "resnet/split.h"

namespace resnet {

/// What one reading of a file showed, short of decoding it.
struct FileFacts {
  enum class State {
    Missing,
    Unreadable,  ///< there, but refused by the system
    NoImage,     ///< by its first bytes
    Damaged,
    Image,
  };
  State state = State::Missing;
  ImageShape shape;
  uint64_t key = 0;  ///< its `content_key`, if it is an image or a damaged one

  bool was_read() const { return state != State::Missing && state != State::Unreadable; }
  bool begins_like_image() const { return state == State::Image || state == State::Damaged; }
};

/// A listed file.
struct ImageFile {
  std::string path;
  std::vector<std::string> class_names;  ///< exactly one, unless the options allow several
  FileFacts facts;
  uint64_t group = 0;           ///< as in `Listing`
  std::vector<int32_t> labels;  ///< their places among the classes, ascending; -1 for one that has none
  std::vector<float> numbers;   ///< if those are read, and its label gives them

  bool is_usable() const { return facts.state == FileFacts::State::Image; }
};
using ImageFiles = std::vector<ImageFile>;
using FilesOfSplits = std::map<Split, ImageFiles>;

/// Sets their facts. It reads those that have changed since `subject`, a folder or a list, was last examined.
void examine_files(ImageFiles& files, const std::string& subject);

/// Throws BadImage, from the size alone, if the file is too large to be a usable image.
std::string read_image_file(const std::string& path);

}  // namespace resnet
