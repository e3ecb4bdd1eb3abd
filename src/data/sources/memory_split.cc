#include "data/sources/memory_split.h"

#include <fmt/core.h>

#include "data/provenance.h"

namespace resnet {
namespace {

class MemorySource : public Source {
 public:
  explicit MemorySource(std::vector<ImageBlock> blocks) : blocks_(std::move(blocks)) {}

  Example read(int64_t index) const override {
    const ImageBlock& block = find(index);
    auto* pixels =
        reinterpret_cast<uint8_t*>(block.bytes->data()) + block.first_offset + index * block.stride;
    return {.pixels = Image(block.shape, {block.bytes, pixels})};
  }

  std::string name(int64_t index) const override {
    const ImageBlock& block = find(index);
    return fmt::format("{}, image {}", block.path, index);
  }

 private:
  /// Leaves `index` counting from the start of its block.
  const ImageBlock& find(int64_t& index) const {
    size_t block = 0;
    while (index >= std::ssize(blocks_.at(block).labels)) index -= std::ssize(blocks_[block++].labels);
    return blocks_[block];
  }

  std::vector<ImageBlock> blocks_;
};

}  // namespace

Split memory_split(std::vector<ImageBlock> blocks) {
  Split split;
  std::vector<uint64_t> keys;
  for (const ImageBlock& block : blocks) {
    split.labels.insert(split.labels.end(), block.labels.begin(), block.labels.end());
    keys.push_back(content_key(*block.bytes));
  }
  split.fingerprint = split_fingerprint(split.labels, keys);
  split.source = std::make_shared<MemorySource>(std::move(blocks));
  return split;
}

}  // namespace resnet
