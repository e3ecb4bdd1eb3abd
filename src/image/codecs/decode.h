#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "image/image.h"
#include "image/pixel_rules.h"

/// Image files, recognised by content. All of this is safe from any thread, and throws BadImage.
namespace resnet {

enum class ImageFormat { Jpeg, Png, Webp, Bmp, Gif, Tiff, Heif, Netpbm };

/// How many of a file's first bytes `sniff_format` and `unread_format` need.
inline constexpr int kSniffBytes = 512;
/// Nothing if these first bytes are no image's.
std::optional<ImageFormat> sniff_format(std::string_view start);

/// The name of the format, such as "DICOM", if these first bytes are a picture's that we do not read.
std::optional<std::string> unread_format(std::string_view first_bytes);
/// What to do with a file of a format so named, such as "convert it to PNG, as with ...".
std::string_view way_to_convert(std::string_view format);

/// `PixelRules::range` applies to all but the first.
enum class SampleType { Byte, WideInteger, Float };

struct ImageHeader {
  ImageFormat format = ImageFormat::Jpeg;
  ImageShape shape;     ///< upright; one channel only if the file says that it is grey
  int orientation = 1;  ///< EXIF's, from 1 to 8
  /// A JPEG that TensorFlow reads as we do: upright, not CMYK, Huffman-coded and properly ended.
  bool plain_jpeg = false;
  SampleType samples = SampleType::Byte;
  int bands = 0;  ///< how many it has, if those are more than its colours and its alpha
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
  PixelRules rules;
};
/// Upright, opaque, and 8 bits deep. Of an animation or a document, the first page.
/// Without a range in the rules, floating-point samples that lie well outside 0 to 1 are refused.
Image decode_image(std::string_view file, const DecodeOptions& options = {});

/// The least and the greatest colour sample as stored. Nothing if the samples are bytes, or none is finite.
std::optional<PixelRange> stored_values(std::string_view file, const Bands& bands = {});

/// With chroma at full resolution.
std::string encode_jpeg(const Image& image, int quality);

}  // namespace resnet
