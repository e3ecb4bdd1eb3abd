#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>

#include "image/codecs/alpha.h"
#include "image/codecs/codecs.h"

namespace resnet {
namespace {

/// Written here because the packaged reader, stb's, neither notices a cut file nor reads run lengths.
class BmpReader {
 public:
  explicit BmpReader(std::string_view file) : in_{file}, header_size_(in_.u32(14)), pixels_at_(in_.u32(10)) {
    if (file.size() < kFileHeader + header_size_) fail_cut_short("BMP");
    const int64_t height = is_os2() ? int64_t{in_.u16(20)} : static_cast<int32_t>(in_.u32(22));
    shape_ = checked_shape(std::abs(height), is_os2() ? in_.u16(18) : in_.u32(18), 3);
    top_down_ = height < 0;
    bits_ = static_cast<int>(in_.u16(is_os2() ? 24 : 28));
    coding_ = is_os2() ? kPlain : in_.u32(30);
    const bool known_depth =
        bits_ == 24 || (std::has_single_bit(static_cast<unsigned>(bits_)) && bits_ <= 32);
    if (!known_depth || coding_ > kMasks)
      fail_decoding("BMP", "its depth or compression is not a usual one; save it as PNG");
    const uint64_t last_row_bytes = (int64_t{shape_.width} * bits_ + 7) / 8;
    if (!has_runs() && row_at(shape_.height - 1) + last_row_bytes > file.size()) fail_cut_short("BMP");
  }

  const ImageShape& shape() const { return shape_; }

  Image decode() {
    image_ = Image({shape_.height, shape_.width, has_alpha_mask() ? 4 : 3});
    if (bits_ > 8) {
      read_colours();
      return has_alpha_mask() && is_invisible() ? without_alpha(image_) : image_;
    }
    read_palette();
    if (has_runs()) {
      read_runs();
    } else {
      for (int y = 0; y < shape_.height; ++y) paint_indices(y, 0, row_at(y), shape_.width);
    }
    return image_;
  }

 private:
  static constexpr uint64_t kFileHeader = 14;
  static constexpr uint32_t kPlain = 0, kMasks = 3;
  static constexpr uint64_t kHeaderWithAlphaMask = 56;
  static constexpr int kAlpha = 3;

  bool is_os2() const { return header_size_ == 12; }
  bool has_runs() const { return (coding_ == 1 && bits_ == 8) || (coding_ == 2 && bits_ == 4); }
  uint64_t row_at(int y) const { return pixels_at_ + (int64_t{shape_.width} * bits_ + 31) / 32 * 4 * y; }
  uint8_t* pixel(int64_t y, int64_t x) {
    return image_.row(static_cast<int>(top_down_ ? y : shape_.height - 1 - y)) + image_.channels() * x;
  }

  void read_palette() {
    const int entry_bytes = is_os2() ? 3 : 4;
    for (int i = 0; i < 1 << bits_; ++i) {
      for (int c = 0; c < 3; ++c)
        palette_[i][c] = in_.u8(kFileHeader + header_size_ + i * entry_bytes + 2 - c);
    }
  }

  /// Paints `count` pixels from the packed indices at `at`, or with `repeat`, from that one byte over and
  /// over.
  void paint_indices(int64_t y, int64_t x, uint64_t at, int64_t count, bool repeat = false) {
    for (int64_t i = 0; i < count && x + i < shape_.width; ++i) {
      const uint32_t byte = in_.u8(repeat ? at : at + i * bits_ / 8);
      std::memcpy(pixel(y, x + i), palette_[byte >> (8 - bits_ - i * bits_ % 8) & ((1 << bits_) - 1)], 3);
    }
  }

  void read_runs() {
    enum Escape { kEndOfRow, kEndOfImage, kJump };
    for (int64_t i = 0; i < shape_.pixels(); ++i) std::memcpy(image_.row(0) + 3 * i, palette_[0], 3);
    uint64_t at = pixels_at_;
    for (int64_t y = 0, x = 0; y < shape_.height;) {
      if (at + 2 > in_.bytes.size()) fail_cut_short("BMP");
      const uint32_t count = in_.u8(at);
      const uint32_t code = in_.u8(at + 1);
      at += 2;
      if (count > 0) {
        paint_indices(y, x, at - 1, count, true);
        x += count;
      } else if (code == kEndOfImage) {
        return;
      } else if (code == kEndOfRow) {
        x = 0;
        ++y;
      } else if (code == kJump) {
        x += in_.u8(at++);
        y += in_.u8(at++);
      } else {
        paint_indices(y, x, at, code);
        x += code;
        at += (code * bits_ + 15) / 16 * 2;
      }
    }
  }

  uint32_t mask(int channel) const {
    if (coding_ == kMasks) return in_.u32(54 + 4 * channel);
    return bits_ == 16 ? 0x7C00U >> 5 * channel : 0xFF0000U >> 8 * channel;
  }

  /// Without a mask, the fourth byte of a pixel is padding, and may hold anything.
  bool has_alpha_mask() const {
    return bits_ > 8 && coding_ == kMasks && header_size_ >= kHeaderWithAlphaMask && mask(kAlpha) != 0;
  }

  /// Some programs declare alpha and leave all of it zero. Browsers show such a file as opaque.
  bool is_invisible() const {
    for (int64_t i = 0; i < shape_.pixels(); ++i) {
      if (image_.row(0)[4 * i + kAlpha] != 0) return false;
    }
    return true;
  }

  void read_colours() {
    const int bytes = bits_ / 8;
    const int channels = image_.channels();
    for (int c = 0; c < channels; ++c) {
      const uint64_t field = mask(c);
      if (field == 0) fail_decoding("BMP", "a colour mask is empty");
      const bool whole_byte = field >> std::countr_zero(field) == 255;
      for (int y = 0; y < shape_.height; ++y) {
        const uint64_t row = row_at(y);
        uint8_t* out = pixel(y, 0) + c;
        for (int64_t x = 0; x < shape_.width; ++x) {
          const uint64_t value = in_.number(row + x * bytes, bytes) & field;
          out[channels * x] = whole_byte ? value >> std::countr_zero(field) : value * 255 / field;
        }
      }
    }
  }

  ByteReader in_;
  uint64_t header_size_;
  uint64_t pixels_at_;
  ImageShape shape_;
  bool top_down_ = false;
  int bits_ = 0;
  uint32_t coding_ = kPlain;
  uint8_t palette_[256][3] = {};
  Image image_;
};

}  // namespace

ImageHeader read_bmp_header(std::string_view file) { return {.shape = BmpReader(file).shape()}; }

StoredImage decode_bmp(std::string_view file, const PixelRules& /*rules*/) {
  return {BmpReader(file).decode()};
}

}  // namespace resnet
