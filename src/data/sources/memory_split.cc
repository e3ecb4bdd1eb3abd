#include "data/sources/memory_split.h"

#include <fmt/core.h>

#include "data/provenance.h"

namespace resnet {
namespace {

class MemorySource : public Source {
 public:
  explicit MemorySource(std::vector<ImageBlock> blocks) : blocks_(std::move(blocks)) {}

  Example read(int64_t index) const override {
    const auto [block, image] = locate(index);
    auto* pixels =
        reinterpret_cast<uint8_t*>(block.bytes->data()) + block.first_offset + image * block.stride;
    return {.pixels = Image(block.shape, {block.bytes, pixels})};
  }

  std::string name(int64_t index) const override {
    const auto [block, image] = locate(index);
    return fmt::format("{}, image {}", block.path, image);
  }

 private:
  struct ImagePlace {
    const ImageBlock& block;
    int64_t image;  ///< counted from the block's first
  };

  ImagePlace locate(int64_t index) const {
    for (size_t block = 0;; ++block) {
      const int64_t images = std::ssize(blocks_.at(block).labels);
      if (index < images) return {blocks_[block], index};
      index -= images;
    }
  }

  std::vector<ImageBlock> blocks_;
};

}  // namespace

DataSplit memory_split(std::vector<ImageBlock> blocks) {
  DataSplit split;
  std::vector<uint64_t> keys;
  for (const ImageBlock& block : blocks) {
    for (const int32_t label : block.labels) split.targets.add_class(label);
    keys.push_back(content_key(*block.bytes));
  }
  split.fingerprint = fingerprint_of(split, keys);
  split.source = std::make_shared<MemorySource>(std::move(blocks));
  return split;
}

}  // namespace resnet
