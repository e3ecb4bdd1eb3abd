#include "image/codecs/decode.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "core/error.h"
#include "image/codecs/alpha.h"
#include "image/codecs/codecs.h"
#include "image/codecs/levels.h"

namespace resnet {
namespace {

using namespace std::string_view_literals;

/// What an EXIF orientation asks for: mirror the stored rows and columns, then swap the axes.
struct Turn {
  explicit Turn(int orientation)
      : mirror_rows(orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7),
        mirror_columns(orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8),
        transpose(orientation >= 5) {}
  bool mirror_rows, mirror_columns, transpose;
};

Rect stored_region(Rect upright, const ImageShape& stored, Turn turn) {
  Rect rect = turn.transpose ? Rect{upright.left, upright.top, upright.width, upright.height} : upright;
  if (turn.mirror_rows) rect.top = stored.height - rect.top - rect.height;
  if (turn.mirror_columns) rect.left = stored.width - rect.left - rect.width;
  return rect;
}

ImageShape upright_shape(ImageShape shape, Turn turn) {
  if (turn.transpose) std::swap(shape.height, shape.width);
  return shape;
}

Image turned(const Image& stored, Turn turn) {
  constexpr int kStrip = 64;  // columns at a time, so that a transposition stays in cache
  Image upright(upright_shape(stored.shape(), turn));
  const int channels = stored.channels();
  for (int first = 0; first < upright.width(); first += kStrip) {
    const int last = std::min(first + kStrip, upright.width());
    for (int y = 0; y < upright.height(); ++y) {
      for (int x = first; x < last; ++x) {
        const Rect from = stored_region({y, x, 1, 1}, stored.shape(), turn);
        const uint8_t* pixel = stored.row(from.top) + from.left * channels;
        if (channels == 3) {
          std::memcpy(upright.row(y) + x * 3, pixel, 3);
        } else {
          upright.row(y)[x] = *pixel;
        }
      }
    }
  }
  return upright;
}

bool is_bmp(std::string_view start) {
  const uint32_t header_size = ByteReader{start}.u32(14);
  return start.starts_with("BM") && (header_size == 12 || (header_size >= 40 && header_size <= 124));
}

/// Videos share HEIF's container, and differ in their brands.
bool is_heif(std::string_view start) {
  if (start.size() < 12 || start.substr(4, 4) != "ftyp") return false;
  constexpr std::string_view kBrands[] = {"heic", "heix", "heim", "heis", "mif1", "avif"};
  constexpr size_t kBrandBytes = 64;
  const size_t end = std::min<size_t>({ByteReader{start, true}.u32(0), start.size(), kBrandBytes});
  for (size_t at = 8; at + 4 <= end; at += 4) {
    if (std::ranges::count(kBrands, start.substr(at, 4)) > 0) return true;
  }
  return false;
}

struct Codec {
  ImageHeader (*read_header)(std::string_view file);
  StoredImage (*decode)(std::string_view file, const PixelRules& rules);
};

/// In the order of ImageFormat. JPEG's decoder takes options, and is called apart.
constexpr Codec kCodecs[] = {{read_jpeg_header, nullptr},     {read_png_header, decode_png},
                             {read_webp_header, decode_webp}, {read_bmp_header, decode_bmp},
                             {read_gif_header, decode_gif},   {read_tiff_header, decode_tiff},
                             {read_heif_header, decode_heif}, {read_netpbm_header, decode_netpbm}};

/// The codecs' libraries report a failed allocation as they do a damaged file. malloc's errno tells them
/// apart. A malloc that succeeds by its second means sets it too, so it is believed only if it repeats.
template <class Work>
auto run_codec(const Work& work) {
  constexpr int kAttempts = 3;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    errno = 0;
    try {
      return work();
    } catch (const BadImage&) {
      if (errno != ENOMEM) throw;
    }
  }
  throw OutOfResources("out of memory while decoding an image; free some, or lower --loader_threads");
}

ImageHeader read_stored_header(std::string_view file) {
  if (file.empty()) throw BadImage("the file is empty");
  const std::optional<ImageFormat> format = sniff_format(file);
  if (!format) {
    if (const std::optional<std::string> other = unread_format(file)) fail_unread(*other);
    throw BadImage("not a JPEG, PNG, WebP, BMP, GIF, TIFF, HEIC or Netpbm image");
  }
  ImageHeader header = run_codec([&] { return kCodecs[static_cast<int>(*format)].read_header(file); });
  header.format = *format;
  return header;
}

/// Floats may stand for anything, and clipping most of them would go unnoticed.
void require_unit_range(const PixelRange& values) {
  constexpr double kOvershoot = 0.25;  // as sharpening or resampling leaves
  if (values.low >= kUnitRange.low - kOvershoot && values.high <= kUnitRange.high + kOvershoot) return;
  throw BadImage(
      fmt::format("its floating-point values run from {:g} to {:g}, not from 0 to 1; give the values of "
                  "black and white as --pixel_range LOW,HIGH when you train, evaluate or convert",
                  values.low, values.high));
}

Image decode_stored(std::string_view file, const ImageHeader& header, const Rect& region,
                    const DecodeOptions& options) {
  if (header.format == ImageFormat::Jpeg) return decode_jpeg(file, region, options);
  const PixelRules& rules = options.rules;
  const StoredImage whole = kCodecs[static_cast<int>(header.format)].decode(file, rules);
  if (whole.pixels.height() != header.shape.height || whole.pixels.width() != header.shape.width)
    throw BadImage("the image is not of the size that its header gives");
  if (header.samples == SampleType::Float && !rules.range && whole.values) require_unit_range(*whole.values);
  Image part = whole.pixels.crop(region);
  if (!has_alpha(part)) return part;
  return rules.on_white ? on_white(part, whole.premultiplied) : without_alpha(part);
}

}  // namespace

ImageShape checked_shape(int64_t height, int64_t width, int channels) {
  if (height <= 0 || width <= 0) throw BadImage("the image has no pixels");
  if (height > kMaxImagePixels / width) {
    throw BadImage(fmt::format("{}x{} pixels are more than the limit of {} megapixels; shrink the image",
                               width, height, kMaxImagePixels / 1'000'000));
  }
  return {static_cast<int>(height), static_cast<int>(width), channels};
}

int exif_orientation(std::string_view exif) {
  constexpr uint32_t kOrientationTag = 0x112;
  constexpr uint32_t kLongType = 4;
  if (exif.starts_with("Exif\0\0"sv)) exif.remove_prefix(6);
  const ByteReader reader{exif, exif.starts_with("MM")};
  if (reader.u16(2) != 42) return 1;
  const uint64_t directory = reader.u32(4);
  for (uint64_t i = 0; i < reader.u16(directory); ++i) {
    const uint64_t entry = directory + 2 + 12 * i;
    if (reader.u16(entry) != kOrientationTag) continue;
    const uint32_t value = reader.number(entry + 8, reader.u16(entry + 2) == kLongType ? 4 : 2);
    return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
  }
  return 1;
}

void fail_unread(std::string_view format) {
  throw BadImage(fmt::format("{} files are not read; {}", format, way_to_convert(format)));
}

void fail_cut_short(std::string_view format) {
  throw BadImage(fmt::format("the {} file is cut short", format));
}

void fail_decoding(std::string_view format, std::string_view cause) {
  throw BadImage(fmt::format("cannot decode this {} file: {}", format, cause));
}

std::optional<ImageFormat> sniff_format(std::string_view start) {
  if (start.starts_with("\xFF\xD8\xFF")) return ImageFormat::Jpeg;
  if (start.starts_with("\x89PNG\r\n\x1A\n")) return ImageFormat::Png;
  if (start.starts_with("RIFF") && start.size() >= 12 && start.substr(8, 4) == "WEBP")
    return ImageFormat::Webp;
  if (start.starts_with("GIF87a") || start.starts_with("GIF89a")) return ImageFormat::Gif;
  for (std::string_view magic : {"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}) {
    if (start.starts_with(magic)) return ImageFormat::Tiff;
  }
  if (is_bmp(start)) return ImageFormat::Bmp;
  if (is_heif(start)) return ImageFormat::Heif;
  if (is_netpbm(start)) return ImageFormat::Netpbm;
  return std::nullopt;
}

ImageHeader read_header(std::string_view file) {
  ImageHeader header = read_stored_header(file);
  header.shape = upright_shape(header.shape, Turn(header.orientation));
  return header;
}

Image decode_image(std::string_view file, const DecodeOptions& options) {
  const ImageHeader header = read_stored_header(file);
  const Turn turn(header.orientation);
  const Rect region = options.region ? stored_region(*options.region, header.shape, turn)
                                     : Rect{0, 0, header.shape.height, header.shape.width};
  const Image stored = run_codec([&] { return decode_stored(file, header, region, options); });
  return with_channels(header.orientation == 1 ? stored : turned(stored, turn), options.channels);
}

std::optional<PixelRange> stored_values(std::string_view file, const Bands& bands) {
  const ImageHeader header = read_stored_header(file);
  if (header.samples == SampleType::Byte) return std::nullopt;
  // With any range, a codec goes through the samples one by one.
  const Codec& codec = kCodecs[static_cast<int>(header.format)];
  return run_codec([&] { return codec.decode(file, {.range = kUnitRange, .bands = bands}).values; });
}

}  // namespace resnet
