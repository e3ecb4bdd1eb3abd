#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "data/split.h"
#include "image/augmentation.h"
#include "resnet/tensor.h"

namespace resnet {

/// The loader never touches a batch again while any copy of its tensors lives.
struct Batch {
  Tensor images;   ///< [N, H, W, C] of the preprocessing's type, from 0 to 255: not yet normalised
  Tensor labels;   ///< I32 [N]; 0 where the weight is
  Tensor weights;  ///< F32 [N]: 1, or 0 for padding and for an example that a single pass skipped
  std::vector<int64_t> indices;  ///< each row's example in the split; -1 where the weight is 0
};

struct LoaderOptions {
  Preprocessing preprocessing;
  int64_t batch_size = 1;
  /// 0 means one for each available core. The batches are the same for any number.
  int threads = 0;
};

struct TrainingOrder {
  Augmentation augmentation;
  uint64_t seed = 0;
  /// How many examples came before the first batch, over all epochs.
  int64_t position = 0;
  /// The run stops once more than this share of the examples, and at least ten, have proved unusable.
  double max_bad_fraction = 0.01;
};

/// Throws Error unless memory can hold the batches that a loader keeps at once.
void require_room_for_batches(const LoaderOptions& options);

/// Makes batches ahead of their use, on threads that sleep when far enough ahead.
/// For one consumer. Destruction waits only for the images in hand.
class Loader {
 public:
  /// Endless training batches, always full: epoch follows epoch, each a new shuffle of the whole split.
  /// A row is a pure function of the seed and its position. An unusable example is named once, in a notice,
  /// and replaced by another, chosen in the same way.
  Loader(Split split, LoaderOptions options, const TrainingOrder& order);
  /// One pass in order, without augmentation. The last batch is padded; unusable examples are named and
  /// skipped.
  Loader(Split split, LoaderOptions options);
  ~Loader();
  Loader(const Loader&) = delete;
  Loader& operator=(const Loader&) = delete;

  /// The next batch; nothing after the end of a single pass. Throws Error if a read keeps failing, too many
  /// training examples are unusable, or a class has no other.
  std::optional<Batch> next();

  /// How many different examples were unusable in the batches handed out so far.
  int64_t skipped() const;

 private:
  class Pipeline;
  std::unique_ptr<Pipeline> pipeline_;
};

}  // namespace resnet
