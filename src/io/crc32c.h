#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

namespace resnet {

/// The Castagnoli CRC of `bytes`. `before` is the CRC of whatever came before them.
uint32_t crc32c(std::string_view bytes, uint32_t before = 0);

/// A CRC as TensorFlow's files store it.
constexpr uint32_t mask_crc(uint32_t crc) { return std::rotr(crc, 15) + 0xA282EAD8U; }

}  // namespace resnet
