#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/function_ref.h"

namespace resnet {

/// Whether `start` could be the first bytes of a gzip or zlib stream.
bool looks_compressed(std::string_view start);

/// Hands the content of a gzip or zlib file to `sink`, piece by piece. Throws Error if it is cut or damaged.
void inflate_file(const std::string& path, FunctionRef<void(std::string_view piece)> sink);

/// The size of the content of a gzip or zlib stream, or some number above `limit`. It keeps none of the
/// content. Throws Error with the cause alone.
int64_t inflated_size(std::string_view bytes, int64_t limit);
/// The content, whose `size` that has given.
std::string inflate_bytes(std::string_view bytes, int64_t size);

}  // namespace resnet
