#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "data/loader/mixing.h"
#include "data/split.h"
#include "image/transforms/augmentation.h"

namespace resnet {

struct LoaderOptions {
  Preprocessing preprocessing;
  int64_t batch_size = 1;
  /// 0 means one for each available core. The batches are the same for any number.
  int threads = 0;
  /// The examples are dealt out to so many loaders, a batch to each in turn. All get as many batches.
  int rank = 0, ranks = 1;
};

struct TrainingOrder {
  Augmentation augmentation;
  uint64_t seed = 0;
  /// How many examples came before rank 0's first batch, over all epochs.
  int64_t position = 0;
  /// The run stops once more than this share of the examples, and at least ten, have proved unusable.
  double max_bad_fraction = 0.01;
  /// See `windowed_index`.
  int64_t shuffle_window = 0;
  Mixing mixing;
  /// Each example comes so many times in a row, and an epoch ends that much sooner in its shuffle.
  int repeats = 1;

  /// Which of `count` examples comes at a position.
  int64_t index_at(int64_t at, int64_t count) const;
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
  Loader(DataSplit split, LoaderOptions options, const TrainingOrder& order);
  /// One pass in order, without augmentation. The last batch is padded; unusable examples are named and
  /// skipped.
  Loader(DataSplit split, LoaderOptions options);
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

/// A `Loader`'s single pass, as a source.
BatchSource single_pass(const DataSplit& split, const LoaderOptions& options);

}  // namespace resnet
