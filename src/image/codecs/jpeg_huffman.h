#pragma once

#include <memory>

struct jpeg_decompress_struct;

namespace resnet {

/// Puts our own Huffman decoder in place of libjpeg's. The pixels stay the same. Call it after
/// jpeg_start_decompress, and keep the result until the last row is read. Progressive files, and any that
/// look irregular, are left to libjpeg.
///
/// `decode_image` is then faster by these factors, the more so the less a photo is compressed:
///   1.30  200 of ImageNet's photos, 227x227 and 29 kB (0.44 ms each, against 0.57)
///   1.17  400 of TensorFlow's flower photos, reduced to 19 kB
///   1.10  300 coffee leaves, 512x256 and 14 kB
/// Each is the median ratio of CPU times in 15 rounds that alternate with a build of jpeg_huffman_absent.cc,
/// on one core of an AMD EPYC, with libjpeg-turbo 2.1.5 and the files in memory.
std::shared_ptr<void> use_fast_huffman(jpeg_decompress_struct& info);

}  // namespace resnet
