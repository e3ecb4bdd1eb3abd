#pragma once

#include <span>

#include "core/random.h"
#include "data/split.h"
#include "image/transforms/augmentation.h"

namespace resnet {

/// Turns a split's examples into rows of a batch. The cache changes how long that takes, never the result.
/// Safe from several threads. Throws BadImage, or IoError once retries have failed.
class ExampleRenderer {
 public:
  ExampleRenderer(const DataSplit& split, InputRecipe recipe);

  /// `turn_to_flip` counts where flips alternate.
  void render_for_training(int64_t index, Random random, bool turn_to_flip, std::span<std::byte> row) const;
  void render_for_evaluation(int64_t index, std::span<std::byte> row) const;

 private:
  void render_view(int64_t index, Random& random, bool turn_to_flip, std::span<std::byte> row) const;
  void retouch(Random& random, std::span<std::byte> row) const;
  void turn(Random& random, std::span<std::byte> row) const;
  bool is_large(const ImageShape& photo) const;
  Image reduced_copy(std::string_view file, const ImageShape& photo) const;

  std::shared_ptr<const Source> source_;
  std::shared_ptr<PixelCache> cache_;
  InputRecipe recipe_;
  int input_side_;
  /// The short side of the copy of a large photo that training crops from.
  int reduced_side_;
  /// An example's index is added to these to give its keys in the cache.
  uint64_t reduced_keys_, finished_keys_;
};

}  // namespace resnet
