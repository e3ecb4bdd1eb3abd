#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "resnet/error.h"

namespace resnet {

/// Bytes that give no usable image. The message holds the cause alone: the caller adds the file's name.
class BadImage : public Error {
 public:
  using Error::Error;
};

/// Larger images are refused from their header.
inline constexpr int64_t kMaxImagePixels = int64_t{1} << 28;

struct ImageShape {
  int height = 0;
  int width = 0;
  int channels = 3;  ///< 1 for grey, 3 for RGB; only a codec adds one for alpha

  int64_t pixels() const { return int64_t{height} * width; }
  int64_t values() const { return pixels() * channels; }
  bool operator==(const ImageShape&) const = default;
};

struct Rect {
  int top = 0, left = 0, height = 0, width = 0;
  bool operator==(const Rect&) const = default;
};

/// A part of an image, in fractions of its sides.
struct Box {
  float top = 0, left = 0, bottom = 1, right = 1;
};

/// Rows of 8-bit pixels, their channels interleaved. Copies and crops share the pixels.
class Image {
 public:
  Image() = default;
  /// Pixels not yet set, with no gap between rows.
  explicit Image(ImageShape shape);
  /// Over pixels that are already there, by default with no gap between rows.
  Image(ImageShape shape, std::shared_ptr<uint8_t> pixels, std::optional<int64_t> row_stride = {});

  const ImageShape& shape() const { return shape_; }
  int height() const { return shape_.height; }
  int width() const { return shape_.width; }
  int channels() const { return shape_.channels; }
  int64_t row_bytes() const { return int64_t{shape_.width} * shape_.channels; }

  uint8_t* row(int y) { return pixels_.get() + y * stride_; }
  const uint8_t* row(int y) const { return pixels_.get() + y * stride_; }

  /// `rect` must lie inside.
  Image crop(const Rect& rect) const;

 private:
  ImageShape shape_;
  int64_t stride_ = 0;
  std::shared_ptr<uint8_t> pixels_;
};

/// `image` itself if it has that many; else grey repeated, or RGB weighted as in ITU-R 601.
Image with_channels(const Image& image, int channels);

}  // namespace resnet
