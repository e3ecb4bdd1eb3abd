#include "backends/cpu/weight_cache.h"

#include <cstring>

namespace resnet::cpu {

const WeightCache::Piece* WeightCache::find_equal(const Piece& piece) const {
  for (const auto& [program, pieces] : pieces_) {
    for (const Piece& other : pieces) {
      if (other.bytes == piece.bytes &&
          std::memcmp(other.storage.at(other.offset), piece.storage.at(piece.offset), piece.bytes) == 0)
        return &other;
    }
  }
  return nullptr;
}

void WeightCache::Filling::add(std::span<Buffer* const> buffers, FunctionRef<void()> fill) {
  const int64_t first = used_;
  std::vector<Piece> made;
  for (Buffer* buffer : buffers) {
    made.push_back({storage_, used_, buffer->footprint()});
    buffer->data = storage_.at(used_);
    used_ += buffer->footprint();
  }
  fill();
  std::vector<Piece> equals;
  for (const Piece& piece : made) {
    if (const Piece* equal = cache_.find_equal(piece)) equals.push_back(*equal);
  }
  if (equals.size() == made.size()) {
    // The next buffers take this memory, and their gaps must be zero for them to be equal in turn.
    std::memset(storage_.at(first), 0, used_ - first);
    used_ = first;
    made = std::move(equals);
  }
  for (size_t i = 0; i < buffers.size(); ++i) buffers[i]->data = made[i].storage.at(made[i].offset);
  pieces_.insert(pieces_.end(), made.begin(), made.end());
}

}  // namespace resnet::cpu
