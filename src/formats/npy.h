#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace resnet {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

/// The start of a NumPy .npy file of float32 [rows, columns]. The elements follow it, row by row.
std::string npy_header(int64_t rows, int64_t columns);

}  // namespace resnet
