#include "image/codecs/tiff_samples.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>
#include <vector>

#include "core/dtype.h"
#include "image/codecs/codecs.h"
#include "image/codecs/levels.h"

namespace resnet {
namespace {

template <class Number>
Number load(const uint8_t* row, int64_t index) {
  Number number;
  std::memcpy(&number, row + index * sizeof number, sizeof number);
  return number;
}

/// Samples that fill no whole bytes are packed from the highest bit down.
uint32_t load_packed(const uint8_t* row, int64_t index, int bits) {
  uint32_t value = 0;
  for (int64_t bit = index * bits; bit < (index + 1) * bits; ++bit)
    value = value << 1 | (row[bit / 8] >> (7 - bit % 8) & 1);
  return value;
}

/// The pieces that an image is compressed in: tiles, or strips of its whole width.
class Blocks {
 public:
  explicit Blocks(TIFF* tiff)
      : tiff_(tiff),
        tiled_(TIFFIsTiled(tiff) != 0),
        height_(tiff_field<uint32_t>(tiff, tiled_ ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP)),
        width_(tiff_field<uint32_t>(tiff, tiled_ ? TIFFTAG_TILEWIDTH : TIFFTAG_IMAGEWIDTH)),
        row_bytes_(tiled_ ? TIFFTileRowSize(tiff) : TIFFScanlineSize(tiff)),
        bytes_(tiled_ ? TIFFTileSize(tiff) : TIFFStripSize(tiff)) {
    if (height_ == 0 || width_ == 0 || bytes_ <= 0) fail_decoding("TIFF", "its strips or tiles are empty");
    if (bytes_ > kMaxTiffBlockBytes)
      fail_decoding("TIFF", "a strip or tile is larger than the limit of 2 GiB; save it in smaller ones");
    buffer_ = std::make_unique_for_overwrite<uint8_t[]>(bytes_);
  }

  int64_t height() const { return height_; }
  int64_t width() const { return width_; }
  int64_t row_bytes() const { return row_bytes_; }
  const uint8_t* row(int64_t y) const { return buffer_.get() + y * row_bytes_; }

  /// Decompresses the block with this corner. False unless it holds `rows`.
  bool read(uint32_t top, uint32_t left, uint16_t plane, int64_t rows) {
    const tmsize_t got =
        tiled_ ? TIFFReadTile(tiff_, buffer_.get(), left, top, 0, plane)
               : TIFFReadEncodedStrip(tiff_, TIFFComputeStrip(tiff_, top, plane), buffer_.get(), bytes_);
    return got >= rows * row_bytes_;
  }

 private:
  TIFF* tiff_;
  bool tiled_;
  int64_t height_, width_, row_bytes_, bytes_;
  std::unique_ptr<uint8_t[]> buffer_;
};

}  // namespace

TiffSamples::TiffSamples(TIFF* tiff)
    : tiff_(tiff),
      bits_(tiff_field<uint16_t>(tiff, TIFFTAG_BITSPERSAMPLE)),
      channels_(tiff_field<uint16_t>(tiff, TIFFTAG_SAMPLESPERPIXEL)),
      format_(tiff_field<uint16_t>(tiff, TIFFTAG_SAMPLEFORMAT)) {}

bool TiffSamples::are_readable() const {
  if (are_floats()) return bits_ == 16 || bits_ == 32 || bits_ == 64;
  if (are_signed()) return bits_ == 16 || bits_ == 32;
  const bool are_unsigned = format_ == SAMPLEFORMAT_UINT || format_ == SAMPLEFORMAT_VOID;
  return are_unsigned && ((bits_ >= 1 && bits_ <= 16) || bits_ == 32);
}

PixelRange TiffSamples::range_of_type() const {
  if (are_floats()) return kUnitRange;
  const double count = std::ldexp(1, bits_);
  return are_signed() ? PixelRange{-count / 2, count / 2 - 1} : PixelRange{0, count - 1};
}

// libtiff has put whole-byte samples in this machine's order.
double TiffSamples::value_at(const uint8_t* row, int64_t index) const {
  if (are_floats()) {
    if (bits_ == 16) return from_f16(load<uint16_t>(row, index));
    return bits_ == 32 ? load<float>(row, index) : load<double>(row, index);
  }
  if (are_signed()) return bits_ == 16 ? load<int16_t>(row, index) : load<int32_t>(row, index);
  switch (bits_) {
    case 8: return row[index];
    case 16: return load<uint16_t>(row, index);
    case 32: return load<uint32_t>(row, index);
    default: return load_packed(row, index, bits_);
  }
}

bool TiffSamples::read(int first, int end, const Visitor& visit) const {
  const int64_t height = tiff_field<uint32_t>(tiff_, TIFFTAG_IMAGELENGTH);
  const int64_t width = tiff_field<uint32_t>(tiff_, TIFFTAG_IMAGEWIDTH);
  const bool planar = tiff_field<uint16_t>(tiff_, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
  Blocks blocks(tiff_);
  // Subsampled chroma makes rows shorter than their samples.
  if (blocks.row_bytes() * 8 / bits_ / (planar ? 1 : channels_) < blocks.width() || end > channels_)
    fail_decoding("TIFF", "its channels are laid out in an unusual way; save it as PNG");
  std::vector<double> values;
  for (int64_t top = 0; top < height; top += blocks.height()) {
    const int64_t rows = std::min(blocks.height(), height - top);
    for (int64_t left = 0; left < width; left += blocks.width()) {
      values.resize(std::min(blocks.width(), width - left));
      for (int channel = first; channel < end; ++channel) {
        const bool is_loaded = !planar && channel > first;
        if (!is_loaded && !blocks.read(top, left, planar ? channel : 0, rows)) return false;
        for (int64_t y = 0; y < rows; ++y) {
          for (int64_t x = 0; x < std::ssize(values); ++x)
            values[x] = value_at(blocks.row(y), planar ? x : x * channels_ + channel);
          visit(static_cast<int>(top + y), static_cast<int>(left), channel, values);
        }
      }
    }
  }
  return true;
}

}  // namespace resnet
