#include <fmt/core.h>

#include <bit>
#include <charconv>

#include "image/codecs/codecs.h"
#include "image/codecs/levels.h"

// Written here because libnetpbm reads only from a FILE and reports errors through one global jump buffer,
// which threads cannot share, and stb reads neither the plain forms nor any maxval but 255 and 65535.
namespace resnet {
namespace {

constexpr std::string_view kSpaces = " \t\n\v\f\r";
constexpr std::string_view kWordEnds = " \t\n\v\f\r#";
constexpr size_t kMagicBytes = 2;

/// The text of a header or of a plain image. A comment runs from '#' to the end of its line.
class Words {
 public:
  explicit Words(std::string_view text) : rest_(text) {}

  /// Empty at the end of the text.
  std::string_view next(size_t longest = std::string_view::npos) {
    skip_to(rest_.find_first_not_of(kSpaces));
    while (rest_.starts_with('#')) {
      skip_comment();
      skip_to(rest_.find_first_not_of(kSpaces));
    }
    const std::string_view most = rest_.substr(0, longest);
    const std::string_view word = most.substr(0, most.find_first_of(kWordEnds));
    skip_to(word.size());
    return word;
  }

  /// One white space ends a header. What follows is samples, even if it looks like more.
  void end_header() {
    if (rest_.starts_with('#')) skip_comment();
    skip_to(1);
  }

  std::string_view rest() const { return rest_; }

 private:
  void skip_to(size_t offset) { rest_.remove_prefix(std::min(offset, rest_.size())); }
  void skip_comment() { skip_to(rest_.find_first_of("\r\n")); }

  std::string_view rest_;
};

template <class Number>
Number parse_number(std::string_view word) {
  if (word.empty()) fail_cut_short("Netpbm");
  Number number = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  if (error != std::errc() || end != word.data() + word.size())
    fail_decoding("Netpbm", "it has other text where a number belongs");
  return number;
}

/// The character after the 'P': 1 and 4 are PBM, 2 and 5 PGM, 3 and 6 PPM, and f and F PFM.
struct Variant {
  char code;

  bool is_known() const { return (code >= '1' && code <= '6') || has_floats(); }
  bool is_plain() const { return code >= '1' && code <= '3'; }
  bool is_bitmap() const { return code == '1' || code == '4'; }
  bool has_floats() const { return code == 'f' || code == 'F'; }
  int channels() const { return code == '3' || code == '6' || code == 'F' ? 3 : 1; }
};

class NetpbmReader {
 public:
  explicit NetpbmReader(std::string_view file) : variant_{file[1]}, words_(file.substr(kMagicBytes)) {
    const auto width = parse_number<uint32_t>(words_.next());
    const auto height = parse_number<uint32_t>(words_.next());
    shape_ = checked_shape(height, width, variant_.channels());
    if (variant_.has_floats()) {
      raster_.big_endian = parse_number<double>(words_.next()) > 0;
    } else if (!variant_.is_bitmap()) {
      maxval_ = parse_number<uint32_t>(words_.next());
      if (maxval_ == 0 || maxval_ > UINT16_MAX)
        fail_decoding("Netpbm", fmt::format("its maxval is {}, outside 1 to 65535", maxval_));
    }
    words_.end_header();
    raster_.bytes = words_.rest();
    const int64_t least_bytes = variant_.is_plain() ? shape_.values() : row_bytes() * shape_.height;
    if (std::ssize(raster_.bytes) < least_bytes) fail_cut_short("Netpbm");
  }

  ImageHeader header() const { return {.shape = shape_, .samples = sample_type()}; }

  StoredImage decode(const PixelRules& rules) {
    const PixelRange own_range = {0, static_cast<double>(maxval_)};
    LevelScale scale(sample_type() == SampleType::Byte ? own_range : rules.range.value_or(own_range));
    Image image(shape_);
    if (holds_levels()) {
      raster_.bytes.copy(reinterpret_cast<char*>(image.row(0)), shape_.values());
      return {image};
    }
    for (int y = 0; y < shape_.height; ++y) {
      uint8_t* row = image.row(variant_.has_floats() ? shape_.height - 1 - y : y);  // PFM runs upwards
      for (int64_t i = 0; i < image.row_bytes(); ++i)
        row[i] = scale(variant_.is_plain() ? next_plain_sample() : raw_sample(y, i));
    }
    return {.pixels = image, .values = scale.seen()};
  }

 private:
  SampleType sample_type() const {
    if (variant_.has_floats()) return SampleType::Float;
    return maxval_ > UINT8_MAX ? SampleType::WideInteger : SampleType::Byte;
  }

  bool holds_levels() const { return !variant_.is_plain() && maxval_ == UINT8_MAX; }

  int sample_bytes() const {
    if (variant_.has_floats()) return sizeof(float);
    return maxval_ > UINT8_MAX ? 2 : 1;
  }

  int64_t row_bytes() const {
    if (variant_.is_bitmap()) return (shape_.width + 7) / 8;
    return int64_t{shape_.width} * shape_.channels * sample_bytes();
  }

  /// A bitmap's digits need no space between them, and 1 is black.
  double next_plain_sample() {
    const auto value = parse_number<uint32_t>(variant_.is_bitmap() ? words_.next(1) : words_.next());
    if (value > maxval_)
      fail_decoding("Netpbm", fmt::format("it holds the value {}, above its maxval of {}", value, maxval_));
    return variant_.is_bitmap() ? 1 - value : value;
  }

  double raw_sample(int y, int64_t index) const {
    const int64_t row = y * row_bytes();
    if (variant_.is_bitmap()) return 1 - (raster_.u8(row + index / 8) >> (7 - index % 8) & 1);
    const uint32_t bits = raster_.number(row + index * sample_bytes(), sample_bytes());
    if (variant_.has_floats()) return std::bit_cast<float>(bits);
    return bits;
  }

  Variant variant_;
  Words words_;
  ImageShape shape_;
  uint32_t maxval_ = 1;
  ByteReader raster_ = {.big_endian = true};
};

}  // namespace

// A note may begin with "P1" too, so the width and the height must follow, as far as `start` goes.
bool is_netpbm(std::string_view start) {
  if (start.size() <= kMagicBytes || start[0] != 'P' || !Variant{start[1]}.is_known()) return false;
  if (kWordEnds.find(start[kMagicBytes]) == std::string_view::npos) return false;
  Words words(start.substr(kMagicBytes, kSniffBytes - kMagicBytes));
  const auto is_digits = [](std::string_view word) {
    return word.find_first_not_of("0123456789") == std::string_view::npos;
  };
  const std::string_view width = words.next();
  const std::string_view height = words.next();
  const bool ends_early = height.empty() && start.size() < kSniffBytes;
  return is_digits(width) && is_digits(height) && !ends_early;
}

ImageHeader read_netpbm_header(std::string_view file) { return NetpbmReader(file).header(); }

StoredImage decode_netpbm(std::string_view file, const PixelRules& rules) {
  return NetpbmReader(file).decode(rules);
}

}  // namespace resnet
