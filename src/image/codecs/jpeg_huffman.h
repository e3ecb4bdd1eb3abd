#pragma once

#include <memory>

struct jpeg_decompress_struct;

namespace resnet {

/// Puts our own Huffman decoder in place of libjpeg's, which takes most of a photo's decoding time. The
/// pixels stay the same. Call it after jpeg_start_decompress, and keep the result until the last row is read.
/// Progressive files, and any that look irregular, are left to libjpeg.
std::shared_ptr<void> use_fast_huffman(jpeg_decompress_struct& info);

}  // namespace resnet
