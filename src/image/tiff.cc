#include <tiffio.h>

#include <algorithm>
#include <cstdio>
#include <memory>
#include <string>
#include <vector>

#include "image/codecs.h"

namespace resnet {
namespace {

class TiffReader {
 public:
  explicit TiffReader(std::string_view file) : file_(file) {
    const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(TIFFOpenOptionsAlloc(),
                                                                               TIFFOpenOptionsFree);
    TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), 8 * kMaxImagePixels);
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_message, &error_);
    TIFFOpenOptionsSetWarningHandlerExtR(options.get(), keep_message, nullptr);
    tiff_.reset(TIFFClientOpenExt(
        "image", "rm", this, read, read, seek, [](thandle_t) { return 0; }, size, nullptr, nullptr,
        options.get()));
    if (!tiff_) fail_decoding("TIFF", error_);
    char refusal[kMessageBytes] = {};
    if (!TIFFRGBAImageOK(tiff_.get(), refusal)) fail_decoding("TIFF", refusal);
  }

  ImageHeader header() const {
    const auto colours = field<uint16_t>(TIFFTAG_PHOTOMETRIC);
    const bool grey = colours == PHOTOMETRIC_MINISBLACK || colours == PHOTOMETRIC_MINISWHITE;
    return {.shape = checked_shape(field<uint32_t>(TIFFTAG_IMAGELENGTH), field<uint32_t>(TIFFTAG_IMAGEWIDTH),
                                   grey ? 1 : 3),
            .orientation = std::clamp<int>(field<uint16_t>(TIFFTAG_ORIENTATION), 1, 8)};
  }

  Image decode() {
    const ImageHeader stored = header();
    keep_colours_under_alpha();
    std::vector<uint32_t> rgba(stored.shape.pixels());
    // Asking for the file's own orientation leaves the rows as stored; libtiff cannot transpose them.
    if (!TIFFReadRGBAImageOriented(tiff_.get(), stored.shape.width, stored.shape.height, rgba.data(),
                                   stored.orientation, 1))
      fail_decoding("TIFF", error_);
    return without_alpha(reinterpret_cast<const uint8_t*>(rgba.data()), stored.shape.height,
                         stored.shape.width);
  }

 private:
  static constexpr int kMessageBytes = 1024;

  template <class Number>
  Number field(uint32_t tag) const {
    Number value = 0;
    TIFFGetField(tiff_.get(), tag, &value);
    return value;
  }

  /// libtiff multiplies the colours by alpha unless told that this has been done.
  void keep_colours_under_alpha() {
    uint16_t count = 0;
    uint16_t* kinds = nullptr;
    uint16_t multiplied = EXTRASAMPLE_ASSOCALPHA;
    if (TIFFGetField(tiff_.get(), TIFFTAG_EXTRASAMPLES, &count, &kinds) && count == 1)
      TIFFSetField(tiff_.get(), TIFFTAG_EXTRASAMPLES, 1, &multiplied);
  }

  static int keep_message(TIFF*, void* target, const char*, const char* format, va_list arguments) {
    char message[kMessageBytes];
    std::vsnprintf(message, sizeof message, format, arguments);
    if (target != nullptr) *static_cast<std::string*>(target) = message;
    return 1;
  }

  static toff_t size(thandle_t handle) { return static_cast<TiffReader*>(handle)->file_.size(); }

  static tmsize_t read(thandle_t handle, void* out, tmsize_t count) {
    auto& self = *static_cast<TiffReader*>(handle);
    if (self.position_ >= self.file_.size()) return 0;
    const size_t copied = self.file_.copy(static_cast<char*>(out), count, self.position_);
    self.position_ += copied;
    return static_cast<tmsize_t>(copied);
  }

  static toff_t seek(thandle_t handle, toff_t offset, int from) {
    toff_t& position = static_cast<TiffReader*>(handle)->position_;
    return position = offset + (from == SEEK_CUR ? position : from == SEEK_END ? size(handle) : 0);
  }

  std::string_view file_;
  toff_t position_ = 0;
  std::string error_ = "it is damaged";
  std::unique_ptr<TIFF, void (*)(TIFF*)> tiff_{nullptr, TIFFClose};
};

}  // namespace

ImageHeader read_tiff_header(std::string_view file) { return TiffReader(file).header(); }

Image decode_tiff(std::string_view file) { return TiffReader(file).decode(); }

}  // namespace resnet
