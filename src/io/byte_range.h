#pragma once

#include <cstdint>

namespace resnet {

/// The bytes of a file from `begin` up to `end`.
struct ByteRange {
  int64_t begin = 0, end = 0;

  int64_t size() const { return end - begin; }
};

}  // namespace resnet
