#pragma once

#include <tiffio.h>

#include <cstdint>
#include <functional>
#include <span>

#include "image/pixel_rules.h"

namespace resnet {

/// A tag of one number, or its default, or zero.
template <class Number>
Number tiff_field(TIFF* tiff, uint32_t tag) {
  Number value = 0;
  TIFFGetFieldDefaulted(tiff, tag, &value);
  return value;
}

/// A TIFF's samples as the numbers that they are. libtiff's own reader of whole images knows no floats, and
/// drops all but 8 bits.
class TiffSamples {
 public:
  /// Neighbours in row `y` from column `left` on, all of one channel.
  using Visitor = std::function<void(int y, int left, int channel, std::span<const double> values)>;

  /// Of an image whose size has been accepted. `tiff` must outlive this.
  explicit TiffSamples(TIFF* tiff);

  int bits() const { return bits_; }
  int channels() const { return channels_; }
  bool are_floats() const { return format_ == SAMPLEFORMAT_IEEEFP; }
  bool are_signed() const { return format_ == SAMPLEFORMAT_INT; }
  /// Whether `read` knows their type.
  bool are_readable() const;
  /// All that an integer type can hold, or 0 to 1.
  PixelRange range_of_type() const;

  /// Visits every sample of the channels from `first` up to `end`. False if libtiff reported an error.
  bool read(int first, int end, const Visitor& visit) const;

 private:
  double value_at(const uint8_t* row, int64_t index) const;

  TIFF* tiff_;
  int bits_, channels_, format_;
};

}  // namespace resnet
