#pragma once

#include <array>
#include <string_view>

namespace resnet {

/// Reads numbers as people write them, with a decimal point or a decimal comma. Where one could be either, as
/// 1,234 could, the other cells of its table must tell.
class NumberReader {
 public:
  /// Call it for every cell before reading any.
  void learn_from(std::string_view cell);

  /// NaN for an empty cell. Throws an Error, with the cause and the way out, for anything else but a number.
  float read(std::string_view cell) const;

 private:
  struct Evidence {
    bool is_seen = false;
    bool groups_thousands = false;
  };
  std::array<Evidence, 2> styles_;  ///< that of the point, and that of the comma
};

/// Whether it is a number that is not whole, under some way to read it.
bool is_fraction(std::string_view cell);

}  // namespace resnet
