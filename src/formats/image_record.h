#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace resnet {

/// What records outside ImageNet's schema call their image and label, such as TFDS's "image" and "label".
struct FeatureNames {
  std::string image;
  std::vector<std::string> labels;  ///< the earliest that a record has is used
};

/// A tf.Example of ImageNet's schema. What a record lacks is empty.
struct ImageRecord {
  std::string encoded;
  std::optional<int64_t> label;
  std::string synset;  ///< the class's name
  std::string text;    ///< and its description
  std::string filename;
  /// The bounding boxes' edges, in fractions of the image's sides.
  std::vector<float> ymin, xmin, ymax, xmax;
  /// It has no image/encoded, and was read by the other `FeatureNames`.
  bool has_other_names = false;
  /// In place of `label` and `text`, for an image that may have any number of classes. They have keys of
  /// their own, so that no reader takes one of them for the only one.
  std::optional<std::vector<int64_t>> labels;
  std::vector<std::string> texts;
};

/// Nothing if `bytes` are no tf.Example. A record without image/encoded is read by `other_names`, if any.
std::optional<ImageRecord> parse_image_record(std::string_view bytes, const FeatureNames& other_names = {});

/// As the original converters write it, for a JPEG of this size. Boxes are left out.
std::string serialize_image_record(const ImageRecord& record, int height, int width);

}  // namespace resnet
