#pragma once

#include <string>

#include "data/split.h"

/// Examples, as the pages show them.
namespace resnet {

inline constexpr int kThumbnailSide = 192;
/// For the few pictures that are worth a close look.
inline constexpr int kCloseUpSide = 448;

struct ExamplePicture {
  std::string name;      ///< its file, or its shard and place
  std::string jpeg;      ///< a small copy; empty if there is none
  std::string labels;    ///< for people
  std::string heat_map;  ///< a JPEG file too, or empty
};

/// Its name and small copy. Never fails for an image that has gone or changed since it was scored.
ExamplePicture example_picture(const DataSplit& split, int64_t index, const PixelRules& rules,
                               int max_side = kThumbnailSide);

/// A picture that fills the window on a click, and goes back on the next. Empty if `jpeg` is.
std::string image_tag(std::string_view jpeg, const char* description = "");

/// A line of a caption: a faint word, and a user's text.
std::string caption_line(std::string_view word, std::string_view text);

/// The picture beside any heat map, over `caption` and its name. `caption` is HTML.
std::string picture_figure(const ExamplePicture& picture, const std::string& caption);

}  // namespace resnet
