#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "image/image.h"

/// Image files, recognised by content. All of this is safe from any thread, and throws BadImage.
namespace resnet {

enum class ImageFormat { Jpeg, Png, Webp, Bmp, Gif, Tiff, Heif };

/// How many of a file's first bytes `sniff_format` needs.
inline constexpr int kSniffBytes = 64;
/// Nothing if these first bytes are no image's.
std::optional<ImageFormat> sniff_format(std::string_view start);

struct ImageHeader {
  ImageFormat format = ImageFormat::Jpeg;
  ImageShape shape;     ///< upright; one channel only if the file says that it is grey
  int orientation = 1;  ///< EXIF's, from 1 to 8
  /// A JPEG that TensorFlow reads as we do: upright, not CMYK, Huffman-coded and properly ended.
  bool plain_jpeg = false;
};
/// Cheap. Refuses more than `kMaxImagePixels`, and a file that shows itself to be cut short.
ImageHeader read_header(std::string_view file);

/// How a JPEG is decoded. Other formats have one way.
enum class JpegMethod {
  Accurate,    ///< libjpeg's and Pillow's default
  TensorFlow,  ///< the fast integer DCT
  Quick,       ///< that, and chroma repeated rather than interpolated
};

struct DecodeOptions {
  int channels = 3;
  JpegMethod method = JpegMethod::Accurate;
  /// The part wanted, inside the upright image. Of a JPEG, little else is decoded.
  std::optional<Rect> region;
  /// 1, 2, 4 or 8. A JPEG comes out smaller by this factor, which costs less; other formats ignore it.
  int shrink = 1;
};
/// Upright, without alpha, and 8 bits deep. Of an animation or a set of pages, the first.
Image decode_image(std::string_view file, const DecodeOptions& options = {});

/// With chroma at full resolution.
std::string encode_jpeg(const Image& image, int quality);

}  // namespace resnet
