#include "data/loader/loader.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <limits>
#include <map>
#include <thread>

#include "core/context.h"
#include "core/dtype.h"
#include "core/error.h"
#include "core/machine.h"
#include "core/shape.h"
#include "data/loader/example_renderer.h"
#include "data/loader/read_ahead.h"
#include "data/loader/sampler.h"

namespace resnet {
namespace {

/// An example that could not be used.
struct Rejection {
  int64_t index;
  std::string cause;
};

/// A batch in the making. Each row is written by one worker; the counts are under the pipeline's mutex.
struct PendingBatch {
  int64_t first_position = 0;
  Batch batch;
  std::vector<std::vector<Rejection>> rejections;
  std::vector<std::exception_ptr> errors;
  int64_t rows = 0;
  int64_t claimed = 0;
  int64_t finished = 0;
};

/// Keeps count of the unusable examples, and ends a run that has too many.
class RejectionLedger {
 public:
  explicit RejectionLedger(const DataSplit& split) : split_(split) {}

  int64_t count() const { return std::ssize(rejected_); }

  /// False if it was known already.
  bool add(const Rejection& rejection) {
    split_.source->report_unusable(rejection.index, rejection.cause);
    return rejected_.insert(rejection.index).second;
  }

  void add_in_training(const Rejection& rejection, double max_fraction) {
    constexpr int64_t kLeastToStop = 10;
    if (!add(rejection)) return;
    if (count() >= kLeastToStop &&
        static_cast<double>(count()) > max_fraction * static_cast<double>(split_.size())) {
      fail(
          "{} of the {} training images are unusable so far, which is more than {:g}%; `resnet check` lists "
          "them all: repair or remove them, or raise --max_bad_fraction",
          count(), split_.size(), 100 * max_fraction);
    }
    if (usable_.empty()) count_classes();
    for (const int32_t label : split_.classes_of(rejection.index)) {
      if (--usable_[label] > 0) continue;
      fail(
          "{}: with this one, its class has no usable training image left; repair the class's images or "
          "remove the class",
          split_.name(rejection.index));
    }
  }

 private:
  void count_classes() {
    for (int64_t index = 0; index < split_.size(); ++index) {
      for (const int32_t label : split_.classes_of(index)) ++usable_[label];
    }
  }

  const DataSplit& split_;
  std::set<int64_t> rejected_;
  std::map<int32_t, int64_t> usable_;
};

}  // namespace

int64_t TrainingOrder::index_at(int64_t at, int64_t count) const {
  const int64_t in_epoch = at % count;
  return windowed_index(count, shuffle_window, seed, at - in_epoch + in_epoch / repeats);
}

void require_room_for_batches(const LoaderOptions& options) {
  constexpr double kBatchesHeld = 3;  // one in use, and two ahead
  const Preprocessing& preprocessing = options.preprocessing;
  const double needed = kBatchesHeld * static_cast<double>(options.batch_size) *
                        static_cast<double>(preprocessing.shape().values() * size_of(preprocessing.dtype()));
  if (const int64_t available = available_memory(); needed > static_cast<double>(available)) {
    fail("batches of {} images need {} of memory, and {} is available; lower --batch_size or --image_size",
         options.batch_size, format_bytes(static_cast<int64_t>(std::min(needed, 1e18))),
         format_bytes(available));
  }
}

class Loader::Pipeline {
 public:
  Pipeline(DataSplit split, LoaderOptions options, const std::optional<TrainingOrder>& order)
      : split_(std::move(split)),
        options_(std::move(options)),
        order_(order),
        renderer_(split_, {options_.preprocessing, order ? order->augmentation : Augmentation{}}),
        next_position_(order ? order->position : 0),
        end_position_(order ? std::numeric_limits<int64_t>::max() : split_.size()) {
    if (options_.batch_size < 1) fail_usage("a batch of {} examples is impossible", options_.batch_size);
    require_room_for_batches(options_);
    if (order && split_.empty()) fail("there are no training examples");
    const int threads = options_.threads > 0 ? options_.threads : available_cores();
    // Tiny images go several to a claim, or the lock would cost more than they do.
    rows_per_claim_ = std::clamp<int64_t>((1 << 16) / options_.preprocessing.shape().pixels(), 1,
                                          ceil_div(options_.batch_size, threads));
    depth_ = std::max<int64_t>(2, ceil_div(4 * threads, options_.batch_size));
    if (order && split_.remote_bytes > 0) start_reading_ahead(*order);
    top_up();
    try {
      for (int i = 0; i < threads; ++i) workers_.emplace_back(in_current_context([this] { work(); }));
    } catch (const std::system_error& error) {
      stop();
      fail("cannot start {} loader threads: {}; lower --loader_threads", threads, error.what());
    }
  }

  ~Pipeline() { stop(); }

  std::optional<Batch> next() {
    std::unique_lock lock(mutex_);
    if (pending_.empty()) return end_of_pass();
    finished_.wait(lock, [&] { return pending_.front().finished == pending_.front().rows; });
    PendingBatch done = std::move(pending_.front());
    pending_.pop_front();
    lock.unlock();
    top_up();
    if (read_ahead_) read_ahead_->consumed(done.rows);
    // Settled here and in order, so that what is said and when a run stops depend on no thread's timing.
    for (int64_t row = 0; row < done.rows; ++row) {
      for (const Rejection& rejection : done.rejections[row]) {
        if (order_) {
          ledger_.add_in_training(rejection, order_->max_bad_fraction);
        } else {
          ledger_.add(rejection);
        }
      }
      if (done.errors[row]) std::rethrow_exception(done.errors[row]);
    }
    return std::move(done.batch);
  }

  int64_t skipped() const { return ledger_.count(); }

 private:
  // One window ahead, so that the next is on the disk when this one ends.
  void start_reading_ahead(const TrainingOrder& order) {
    const int64_t size = options_.batch_size;
    const auto prefetch = [this, order, size](int64_t row) {
      const int64_t position =
          order.position + (row / size * options_.ranks + options_.rank) * size + row % size;
      split_.source->prefetch(order.index_at(position, split_.size()));
    };
    read_ahead_.emplace(prefetch,
                        (order.shuffle_window > 0 ? order.shuffle_window : split_.size()) / options_.ranks);
  }

  std::optional<Batch> end_of_pass() const {
    if (!split_.empty() && skipped() == split_.size())
      fail("none of the {} images is usable, from {} on; `resnet check` gives the causes", split_.size(),
           split_.name(0));
    return std::nullopt;
  }

  void stop() {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    claimable_.notify_all();
    for (std::thread& worker : workers_) worker.join();
  }

  PendingBatch blank_batch(int64_t first_position) const {
    const int64_t size = options_.batch_size;
    const auto [height, width, channels] = options_.preprocessing.shape();
    return {.first_position = first_position,
            .batch = {Tensor(options_.preprocessing.dtype(), {size, height, width, channels}),
                      std::vector<int64_t>(size, Batch::kNoExample)},
            .rejections = std::vector<std::vector<Rejection>>(size),
            .errors = std::vector<std::exception_ptr>(size),
            .rows = std::clamp<int64_t>(end_position_ - first_position, 0, size)};
  }

  /// Only the consumer changes the queue's length, so it may read that without the lock.
  void top_up() {
    while (std::ssize(pending_) < depth_ && next_position_ < end_position_) {
      PendingBatch blank = blank_batch(next_position_ + options_.rank * options_.batch_size);
      next_position_ += options_.ranks * options_.batch_size;
      const std::lock_guard lock(mutex_);
      pending_.push_back(std::move(blank));
    }
    claimable_.notify_all();
  }

  void work() {
    std::unique_lock lock(mutex_);
    while (!stopping_) {
      const auto open = std::ranges::find_if(
          pending_, [](const PendingBatch& batch) { return batch.claimed < batch.rows; });
      if (open == pending_.end()) {
        claimable_.wait(lock);
        continue;
      }
      PendingBatch& pending = *open;
      const int64_t first = pending.claimed;
      const int64_t last = pending.claimed = std::min(first + rows_per_claim_, pending.rows);
      lock.unlock();
      for (int64_t row = first; row < last && !stopping_; ++row) {
        try {
          fill_row(pending, row);
        } catch (...) {
          pending.errors[row] = std::current_exception();
        }
      }
      lock.lock();
      if (pending.finished + last - first == pending.rows && order_ && order_->mixing.enabled()) {
        lock.unlock();
        mix_batch(pending.batch, order_->mixing, order_->seed, pending.first_position);
        lock.lock();
      }
      pending.finished += last - first;
      if (pending.finished == pending.rows) finished_.notify_one();
    }
  }

  void fill_row(PendingBatch& pending, int64_t row) const {
    const int64_t position = pending.first_position + row;
    if (!order_) {
      try_example(pending, row, position);
      return;
    }
    constexpr int kMaxReplacements = 1000;
    Random replacements({hash_name("replace"), order_->seed, static_cast<uint64_t>(position)});
    int64_t index = order_->index_at(position, split_.size());
    for (int attempt = 0; !try_example(pending, row, index) && !stopping_; ++attempt) {
      if (attempt == kMaxReplacements)
        fail("hardly any training image is usable; `resnet check` gives the causes");
      index = replacements.below(split_.size());
    }
  }

  bool try_example(PendingBatch& pending, int64_t row, int64_t index) const {
    Batch& batch = pending.batch;
    const size_t row_bytes = batch.images.bytes().size() / options_.batch_size;
    const std::span<std::byte> pixels = batch.images.bytes().subspan(row * row_bytes, row_bytes);
    try {
      if (order_) {
        const auto position = static_cast<uint64_t>(pending.first_position + row);
        const uint64_t first_side =
            Random({hash_name("flip"), order_->seed, static_cast<uint64_t>(index)}).bits();
        const bool turn_to_flip = (first_side + position / split_.size()) % 2 == 1;
        renderer_.render_for_training(index, Random({hash_name("augment"), order_->seed, position}),
                                      turn_to_flip, pixels);
      } else {
        renderer_.render_for_evaluation(index, pixels);
      }
      if (!split_.targets.has(index)) throw BadImage("it has no usable label");
    } catch (const BadImage& error) {
      pending.rejections[row].push_back({index, error.what()});
      return false;
    } catch (const OutOfResources&) {
      throw;
    } catch (const std::bad_alloc&) {
      throw OutOfResources(fmt::format(
          "{}: out of memory while decoding it; free some, or lower --loader_threads", split_.name(index)));
    }
    batch.indices[row] = index;
    return true;
  }

  const DataSplit split_;
  const LoaderOptions options_;
  const std::optional<TrainingOrder> order_;
  const ExampleRenderer renderer_;
  RejectionLedger ledger_{split_};
  int64_t next_position_;
  const int64_t end_position_;
  int64_t rows_per_claim_ = 1;
  int64_t depth_ = 0;

  std::mutex mutex_;
  std::condition_variable claimable_, finished_;
  std::deque<PendingBatch> pending_;
  std::atomic<bool> stopping_ = false;
  std::vector<std::thread> workers_;
  std::optional<ReadAhead> read_ahead_;
};

Loader::Loader(DataSplit split, LoaderOptions options, const TrainingOrder& order)
    : pipeline_(std::make_unique<Pipeline>(std::move(split), std::move(options), order)) {}

Loader::Loader(DataSplit split, LoaderOptions options)
    : pipeline_(std::make_unique<Pipeline>(std::move(split), std::move(options), std::nullopt)) {}

Loader::~Loader() = default;

std::optional<Batch> Loader::next() { return pipeline_->next(); }

int64_t Loader::skipped() const { return pipeline_->skipped(); }

BatchSource single_pass(const DataSplit& split, const LoaderOptions& options) {
  return [loader = std::make_shared<Loader>(split, options)] { return loader->next(); };
}

}  // namespace resnet
