#pragma once

#include <string_view>

#include "image/codecs/decode.h"

/// Each format's reader, for this folder alone. Shapes and pixels here are as stored, not yet upright.
namespace resnet {

ImageHeader read_jpeg_header(std::string_view file);
ImageHeader read_png_header(std::string_view file);
ImageHeader read_webp_header(std::string_view file);
ImageHeader read_bmp_header(std::string_view file);
ImageHeader read_gif_header(std::string_view file);
ImageHeader read_tiff_header(std::string_view file);
ImageHeader read_heif_header(std::string_view file);
ImageHeader read_netpbm_header(std::string_view file);

struct StoredImage {
  Image pixels;  ///< grey or RGB, and perhaps alpha after that
  bool premultiplied = false;
  /// The least and the greatest colour sample. Known at least for floats, and wherever a range was applied.
  std::optional<PixelRange> values;
};

// Called only on a file whose header was accepted.
Image decode_jpeg(std::string_view file, const Rect& region, const DecodeOptions& options);
StoredImage decode_png(std::string_view file, const PixelRules& rules);
StoredImage decode_webp(std::string_view file, const PixelRules& rules);
StoredImage decode_bmp(std::string_view file, const PixelRules& rules);
StoredImage decode_gif(std::string_view file, const PixelRules& rules);
StoredImage decode_tiff(std::string_view file, const PixelRules& rules);
StoredImage decode_heif(std::string_view file, const PixelRules& rules);
StoredImage decode_netpbm(std::string_view file, const PixelRules& rules);

bool is_netpbm(std::string_view start);

/// The most that is allocated for one strip or tile of a TIFF.
inline constexpr int64_t kMaxTiffBlockBytes = 8 * kMaxImagePixels;

/// Throws BadImage if the image is empty or too large.
ImageShape checked_shape(int64_t height, int64_t width, int channels);

/// From an EXIF block, with or without its "Exif" prefix. 1 if it gives none or is damaged.
int exif_orientation(std::string_view exif);

[[noreturn]] void fail_unread(std::string_view format);
[[noreturn]] void fail_cut_short(std::string_view format);
[[noreturn]] void fail_decoding(std::string_view format, std::string_view cause);

/// Unsigned numbers at offsets in a file. Past its end they read as zero.
struct ByteReader {
  std::string_view bytes;
  bool big_endian = false;

  uint32_t number(uint64_t offset, int size) const {
    uint32_t value = 0;
    if (offset + size > bytes.size()) return 0;
    for (int i = 0; i < size; ++i)
      value = value << 8 | static_cast<uint8_t>(bytes[offset + (big_endian ? i : size - 1 - i)]);
    return value;
  }
  uint32_t u8(uint64_t offset) const { return number(offset, 1); }
  uint32_t u16(uint64_t offset) const { return number(offset, 2); }
  uint32_t u32(uint64_t offset) const { return number(offset, 4); }
};

inline const uint8_t* as_unsigned(std::string_view bytes) {
  return reinterpret_cast<const uint8_t*>(bytes.data());
}

}  // namespace resnet
