#pragma once

#include <map>
#include <span>
#include <vector>

#include "backends/cpu/buffer.h"
#include "backends/cpu/storage.h"
#include "core/function_ref.h"
#include "graph/backend.h"

namespace resnet::cpu {

/// The folded and packed weights of a back end's programs. Programs for different batch sizes mostly pack
/// them alike, and what comes out the same is held once.
class WeightCache {
  struct Piece {
    Storage storage;
    int64_t offset, bytes;
  };

 public:
  /// One program's part, in the making.
  class Filling {
   public:
    /// `bytes` is what its buffers take if none is shared. Memory that stays untouched costs nothing.
    Filling(WeightCache& cache, int64_t bytes) : cache_(cache), storage_(bytes) {}

    /// Gives `buffers` memory, calls `fill`, and then points each at an equal one if there is any.
    void add(std::span<Buffer* const> buffers, FunctionRef<void()> fill);
    void keep_for(const Program* program) && { cache_.pieces_[program] = std::move(pieces_); }

   private:
    WeightCache& cache_;
    Storage storage_;
    int64_t used_ = 0;
    std::vector<Piece> pieces_;
  };

  bool empty() const { return pieces_.empty(); }
  bool contains(const Program* program) const { return pieces_.contains(program); }
  void erase(const Program* program) { pieces_.erase(program); }
  void clear() { pieces_.clear(); }

 private:
  const Piece* find_equal(const Piece& piece) const;

  std::map<const Program*, std::vector<Piece>> pieces_;
};

}  // namespace resnet::cpu
