#pragma once

#include <string>
#include <vector>

#include "image/image.h"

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

/// Reads those of the files that have changed since `subject`, a folder or a list, was last examined.
std::vector<FileFacts> examine_files(const std::vector<std::string>& paths, const std::string& subject);

/// Throws BadImage, from the size alone, if the file is too large to be a usable image.
std::string read_image_file(const std::string& path);

}  // namespace resnet
