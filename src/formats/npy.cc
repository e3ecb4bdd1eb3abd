#include "formats/npy.h"

#include <fmt/core.h>

namespace resnet {

std::string npy_header(int64_t rows, int64_t columns) {
  using namespace std::string_literals;
  const std::string description =
      fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {})}}", rows, columns);
  // Magic, version 1.0, and the length of the rest: 118, so that the elements start aligned, at byte 128.
  return std::string(kNpyMagic) + "\x01\x00\x76\x00"s + fmt::format("{:<117}\n", description);
}

}  // namespace resnet
