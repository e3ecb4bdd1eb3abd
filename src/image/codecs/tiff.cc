#include <fmt/core.h>
#include <tiffio.h>

#include <algorithm>
#include <bit>
#include <cstdio>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "image/codecs/alpha.h"
#include "image/codecs/codecs.h"
#include "image/codecs/levels.h"
#include "image/codecs/tiff_samples.h"

namespace resnet {
namespace {

class TiffReader {
 public:
  explicit TiffReader(std::string_view file) : file_(file) {
    const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(TIFFOpenOptionsAlloc(),
                                                                               TIFFOpenOptionsFree);
    TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), kMaxTiffBlockBytes);
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_message, &error_);
    TIFFOpenOptionsSetWarningHandlerExtR(options.get(), keep_message, nullptr);
    tiff_.reset(TIFFClientOpenExt(
        "image", "rm", this, read, read, seek, [](thandle_t) { return 0; }, size, nullptr, nullptr,
        options.get()));
    if (!tiff_) fail_decoding("TIFF", error_);
    char refusal[kMessageBytes] = {};
    libtiff_converts_ = TIFFRGBAImageOK(tiff_.get(), refusal) != 0 && !samples().are_floats();
    pages_ = find_channel_pages();
    if (!libtiff_converts_ && !is_deep() && bands() == 0)
      fail_decoding("TIFF", fmt::format("{}; save it as grey or RGB, in 8 or 16 bits", refusal));
  }

  ImageHeader header() const {
    const SampleType deep_type = samples().are_floats() ? SampleType::Float : SampleType::WideInteger;
    return {.shape = shape(bands() > 0 ? 3 : colours()),
            .orientation = orientation(),
            .samples = is_deep() ? deep_type : SampleType::Byte,
            .bands = bands()};
  }

  StoredImage decode(const PixelRules& rules) {
    if (rules.heeds_tiff_tags && is_preview_of_raw_file()) fail_unread("camera RAW");
    if (bands() > 0 && !rules.bands.empty()) return read_bands(rules);
    if (bands() > 0 && !rules.drops_bands) {
      throw BadImage(fmt::format(
          "it has {} bands or channel pages, and only one or three can be used; choose them, as with "
          "--bands 3,2,1, when you train, evaluate or convert, or save it as grey or RGB",
          bands()));
    }
    const std::optional<uint16_t> alpha = rules.on_white ? alpha_kind() : std::nullopt;
    StoredImage image = read_colours(rules);
    if (alpha) read_alpha(image.pixels);
    image.premultiplied = alpha == EXTRASAMPLE_ASSOCALPHA;
    if (!alpha) image.pixels = without_alpha(image.pixels);
    return image;
  }

 private:
  static constexpr int kMessageBytes = 1024;

  template <class Number>
  Number field(uint32_t tag) const {
    Number value = 0;
    TIFFGetField(tiff_.get(), tag, &value);
    return value;
  }

  TiffSamples samples() const { return TiffSamples(tiff_.get()); }
  uint16_t photometric() const { return field<uint16_t>(TIFFTAG_PHOTOMETRIC); }
  bool is_grey() const {
    return photometric() == PHOTOMETRIC_MINISBLACK || photometric() == PHOTOMETRIC_MINISWHITE;
  }
  int colours() const { return is_grey() ? 1 : 3; }
  int orientation() const { return std::clamp<int>(field<uint16_t>(TIFFTAG_ORIENTATION), 1, 8); }

  ImageShape shape(int channels) const {
    return checked_shape(field<uint32_t>(TIFFTAG_IMAGELENGTH), field<uint32_t>(TIFFTAG_IMAGEWIDTH), channels);
  }

  /// Whether the samples are grey or RGB values of more than 8 bits.
  bool is_deep() const {
    return has_plain_samples() && samples().bits() > 8 && samples().channels() >= colours();
  }

  bool has_plain_samples() const {
    return (is_grey() || photometric() == PHOTOMETRIC_RGB) && samples().are_readable();
  }

  /// Where the pages are that stand for channels, as a microscope's do: grey, and all alike. A document's
  /// pages say that they are that, or have one bit.
  std::vector<uint64_t> find_channel_pages() const {
    const auto form = [&] {
      return std::tuple(field<uint32_t>(TIFFTAG_IMAGELENGTH), field<uint32_t>(TIFFTAG_IMAGEWIDTH),
                        samples().bits(), samples().channels(), samples().are_floats(),
                        samples().are_signed(), field<uint32_t>(TIFFTAG_SUBFILETYPE));
    };
    std::vector<uint64_t> pages = {TIFFCurrentDirOffset(tiff_.get())};
    const bool is_document =
        samples().bits() == 1 || (field<uint32_t>(TIFFTAG_SUBFILETYPE) & FILETYPE_PAGE) != 0;
    if (!is_grey() || samples().channels() > 1 || is_document || TIFFLastDirectory(tiff_.get()) != 0)
      return pages;
    const auto first = form();
    for (int page = 1; page < kMostBands && TIFFReadDirectory(tiff_.get()) != 0; ++page) {
      if (form() == first) pages.push_back(TIFFCurrentDirOffset(tiff_.get()));
    }
    turn_to(pages[0]);
    return pages;
  }

  void turn_to(uint64_t page) const {
    if (TIFFSetSubDirectory(tiff_.get(), page) == 0) fail_decoding("TIFF", error_);
  }

  /// As `ImageHeader::bands`.
  int bands() const {
    if (!has_plain_samples()) return 0;
    const int count = samples().channels() * static_cast<int>(pages_.size());
    return count > colours() + (alpha_kind() ? 1 : 0) ? count : 0;
  }

  StoredImage read_bands(const PixelRules& rules) const {
    const std::optional<PixelRange> declared = samples().are_floats() ? std::nullopt : declared_range();
    const PixelRange of_type = samples().range_of_type();
    LevelScale scale(is_deep() ? rules.range.value_or(declared.value_or(of_type)) : of_type);
    Image image(shape(static_cast<int>(rules.bands.size())));
    for (int channel = 0; channel < image.channels(); ++channel) {
      const int band = rules.bands[channel] - 1;
      if (band < 0 || band >= bands())
        throw BadImage(fmt::format("it has {} bands, and --bands asks for band {}", bands(), band + 1));
      if (pages_.size() > 1) turn_to(pages_[band]);
      const int sample = pages_.size() > 1 ? 0 : band;
      read_samples(sample, sample + 1, image, channel, std::ref(scale));
    }
    return {.pixels = image, .values = scale.seen()};
  }

  /// DNG, NEF and ARW files are TIFFs that begin with a thumbnail, and keep the photo in a subdirectory.
  bool is_preview_of_raw_file() const {
    uint16_t count = 0;
    uint64_t* offsets = nullptr;
    return (field<uint32_t>(TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE) != 0 &&
           TIFFGetField(tiff_.get(), TIFFTAG_SUBIFD, &count, &offsets) != 0;
  }

  /// What each channel after the colours is.
  std::span<const uint16_t> extra_channels() const {
    uint16_t count = 0;
    uint16_t* kinds = nullptr;
    TIFFGetField(tiff_.get(), TIFFTAG_EXTRASAMPLES, &count, &kinds);
    return {kinds, count};
  }

  /// Nothing unless the first extra channel is said to be alpha: it may as well be infrared.
  std::optional<uint16_t> alpha_kind() const {
    const std::span<const uint16_t> extras = extra_channels();
    if (extras.empty() || extras[0] == EXTRASAMPLE_UNSPECIFIED || !samples().are_readable())
      return std::nullopt;
    return extras[0];
  }

  /// That of a camera with fewer bits than its file. Other values of the tag are one image's statistics, and
  /// stretching each image to its own would change what brightness means from one to the next.
  std::optional<PixelRange> declared_range() const {
    const unsigned greatest = field<uint16_t>(TIFFTAG_MAXSAMPLEVALUE);
    if (greatest < UINT8_MAX || greatest == UINT16_MAX || !std::has_single_bit(greatest + 1))
      return std::nullopt;
    return PixelRange{0, static_cast<double>(greatest)};
  }

  /// The result has a further channel, for alpha.
  StoredImage read_colours(const PixelRules& rules) {
    if (!is_deep()) return {read_by_libtiff(rules)};
    if (rules.range) return read_in_range(*rules.range);
    if (const auto declared = declared_range();
        declared && rules.heeds_tiff_tags && !samples().are_floats()) {
      StoredImage image = read_in_range(*declared);
      const PixelRange values = image.values.value_or(*declared);
      if (values.low >= declared->low && values.high <= declared->high) return image;
    }
    const bool libtiff_misreads = rules.heeds_tiff_tags && samples().are_signed();
    if (libtiff_converts_ && !libtiff_misreads) return {read_by_libtiff(rules)};
    return read_in_range(samples().range_of_type());
  }

  Image read_by_libtiff(const PixelRules& rules) {
    keep_colours_under_alpha(rules);
    Image rgba(shape(4));
    // Asking for the file's own orientation leaves the rows as stored; libtiff cannot transpose them.
    if (!TIFFReadRGBAImageOriented(tiff_.get(), rgba.width(), rgba.height(),
                                   reinterpret_cast<uint32_t*>(rgba.row(0)), orientation(), 1))
      fail_decoding("TIFF", error_);
    return rgba;
  }

  StoredImage read_in_range(const PixelRange& range) const {
    const bool inverted = photometric() == PHOTOMETRIC_MINISWHITE;
    LevelScale scale(inverted ? PixelRange{range.high, range.low} : range);
    Image image(shape(colours() + 1));
    read_samples(0, colours(), image, 0, std::ref(scale));
    return {.pixels = image, .values = scale.seen()};
  }

  void read_alpha(Image& image) const {
    const int channel = samples().channels() - static_cast<int>(extra_channels().size());
    const PixelRange range = {0, samples().range_of_type().high};
    read_samples(channel, channel + 1, image, image.channels() - 1, LevelScale(range));
  }

  /// Writes the file's channels from `first` up to `end` to those of `image` from `target` on.
  template <class Scale>
  void read_samples(int first, int end, Image& image, int target, Scale scale) const {
    const int step = image.channels();
    const auto write = [&](int y, int left, int channel, std::span<const double> values) {
      uint8_t* out = image.row(y) + int64_t{left} * step + target + channel - first;
      for (size_t x = 0; x < values.size(); ++x) out[x * step] = scale(values[x]);
    };
    if (!samples().read(first, end, write)) fail_decoding("TIFF", error_);
  }

  /// libtiff multiplies the colours by alpha unless told that this has been done.
  void keep_colours_under_alpha(const PixelRules& rules) {
    std::vector<uint16_t> kinds(extra_channels().begin(), extra_channels().end());
    const bool applies = kinds.size() == 1 || (rules.on_white && alpha_kind());
    if (!applies) return;
    kinds[0] = EXTRASAMPLE_ASSOCALPHA;
    TIFFSetField(tiff_.get(), TIFFTAG_EXTRASAMPLES, static_cast<int>(kinds.size()), kinds.data());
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
  bool libtiff_converts_ = false;
  std::vector<uint64_t> pages_;  ///< their offsets
};

}  // namespace

ImageHeader read_tiff_header(std::string_view file) { return TiffReader(file).header(); }

StoredImage decode_tiff(std::string_view file, const PixelRules& rules) {
  return TiffReader(file).decode(rules);
}

}  // namespace resnet
