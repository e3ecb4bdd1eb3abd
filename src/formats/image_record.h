#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace resnet {

/// A tf.Example of ImageNet's schema. What a record lacks is empty.
struct ImageRecord {
  std::string encoded;
  std::optional<int64_t> label;
  std::string synset;  ///< the class's name
  std::string text;    ///< and its description
  std::string filename;
  /// The bounding boxes' edges, in fractions of the image's sides.
  std::vector<float> ymin, xmin, ymax, xmax;
};

/// Nothing if `bytes` are no tf.Example.
std::optional<ImageRecord> parse_image_record(std::string_view bytes);

/// As the original converters write it, for a JPEG of this size. Boxes are left out.
std::string serialize_image_record(const ImageRecord& record, int height, int width);

}  // namespace resnet
