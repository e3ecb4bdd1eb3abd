#include "io/crc32c.h"

#include <isa-l/crc.h>

#include <algorithm>

namespace resnet {

uint32_t crc32c(std::string_view bytes, uint32_t before) {
  uint32_t state = ~before;
  while (!bytes.empty()) {
    const int size = static_cast<int>(std::min<size_t>(bytes.size(), 1U << 30));  // ISA-L takes an int
    state = crc32_iscsi(reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data())), size, state);
    bytes.remove_prefix(size);
  }
  return ~state;
}

}  // namespace resnet
