#include <algorithm>

#include "image/codecs/decode.h"

namespace resnet {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kByImageMagick = "convert it to PNG, as with ImageMagick's `mogrify -format png`";
constexpr std::string_view kByLibRaw = "develop it to TIFF, as with LibRaw's `dcraw_emu -T`";
constexpr std::string_view kByPillow = "save each image in it as PNG, as with Pillow's `Image.fromarray`";

struct UnreadFormat {
  std::string_view name;
  std::string_view magic;
  std::string_view way_out = kByImageMagick;
  size_t offset = 0;
};

constexpr UnreadFormat kUnreadFormats[] = {
    {"JPEG 2000", "\0\0\0\x0CjP  \r\n"sv},
    {"JPEG 2000", "\xFF\x4F\xFF\x51"},
    {"JPEG XL", "\0\0\0\x0CJXL \r\n"sv, "convert it to PNG, as with libjxl's `djxl`"},
    {"JPEG XL", "\xFF\x0A", "convert it to PNG, as with libjxl's `djxl`"},
    {"JPEG XR", "II\xBC\x01"},
    {"DICOM", "DICM", "convert it to 16-bit PNG, as with DCMTK's `dcmj2pnm +on2`", 128},
    {"NIfTI", "n+1\0"sv, "save its slices as 16-bit PNG, as with nibabel and Pillow", 344},
    {"FITS", "SIMPLE  ="},
    {"NumPy", "\x93NUMPY", kByPillow},
    {"HDF5", "\x89HDF\r\n", kByPillow},
    {"MATLAB", "MATLAB 5.0 MAT-file", kByPillow},
    {"MATLAB", "MATLAB 7.3 MAT-file", kByPillow},
    {"camera RAW", "ftypcrx ", kByLibRaw, 4},  // Canon's CR3
    {"camera RAW", "HEAPCCDR", kByLibRaw, 6},  // Canon's CRW
    {"camera RAW", "FUJIFILMCCD-RAW", kByLibRaw},
    {"camera RAW", "IIRO\x08\0"sv, kByLibRaw},  // Olympus
    {"camera RAW", "IIU\0"sv, kByLibRaw},       // Panasonic
    {"PDF", "%PDF-", "render its pages as PNG, as with Poppler's `pdftoppm -png`"},
    {"PostScript", "%!PS"},
    {"Photoshop", "8BPS\0"sv},
    {"GIMP", "gimp xcf "},
    {"OpenEXR", "\x76\x2F\x31\x01"},
    {"Radiance HDR", "#?RADIANCE"},
    {"PAM", "P7\nWIDTH"},
    {"QOI", "qoif\0"sv},
    {"DDS", "DDS \x7C\0"sv},
};
constexpr UnreadFormat kSvg = {"SVG", "<svg", "render it as PNG, as with librsvg's `rsvg-convert`"};

/// Its root may follow a declaration and comments. A web page may hold the same element.
bool is_svg(std::string_view start) {
  const bool begins_as_xml = start.starts_with("<?xml") || start.starts_with("<!--");
  if (begins_as_xml && start.find("<html") != std::string_view::npos) return false;
  return start.starts_with(kSvg.magic) || start.starts_with("<!DOCTYPE svg") ||
         (begins_as_xml && start.find(kSvg.magic) != std::string_view::npos);
}

}  // namespace

std::optional<std::string> unread_format(std::string_view first_bytes) {
  if (sniff_format(first_bytes)) return std::nullopt;
  const std::string_view start = first_bytes.substr(0, kSniffBytes);
  for (const UnreadFormat& format : kUnreadFormats) {
    if (start.size() > format.offset && start.substr(format.offset).starts_with(format.magic))
      return std::string(format.name);
  }
  return is_svg(start) ? std::optional(std::string(kSvg.name)) : std::nullopt;
}

std::string_view way_to_convert(std::string_view format) {
  if (format == kSvg.name) return kSvg.way_out;
  const auto* found = std::ranges::find(kUnreadFormats, format, &UnreadFormat::name);
  return found == std::end(kUnreadFormats) ? kByImageMagick : found->way_out;
}

}  // namespace resnet
