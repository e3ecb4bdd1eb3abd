#include "image/codecs/jpeg_huffman.h"

namespace resnet {

std::shared_ptr<void> use_fast_huffman(jpeg_decompress_struct& /*info*/) { return nullptr; }

}  // namespace resnet
