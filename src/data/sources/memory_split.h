#pragma once

#include <string>
#include <vector>

#include "data/split.h"

namespace resnet {

/// A file's images, as they lie in memory.
struct ImageBlock {
  std::string path;
  ImageShape shape;
  std::shared_ptr<std::string> bytes;
  int64_t first_offset = 0;
  int64_t stride = 0;  ///< from one image to the next
  std::vector<int32_t> labels;
};

/// The blocks' images, one block after another.
DataSplit memory_split(std::vector<ImageBlock> blocks);

}  // namespace resnet
