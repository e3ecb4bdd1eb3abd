#include "serve/servable.h"

#include <malloc.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/context.h"
#include "core/error.h"
#include "core/machine.h"
#include "io/file.h"
#include "nn/body.h"
#include "nn/network.h"
#include "runtime/open_model.h"
#include "runtime/passes/batch_size.h"
#include "serve/refusal.h"

namespace resnet::serve {
namespace {

// A few cores are kept busy by a few images, and each more takes memory: ResNet-50 gets 4 on two cores, 8 on
// eight, and 16 from 32 on.
int usual_batch_on_processor(const Graph& graph, int threads) {
  constexpr double kThreadsOfAComfortableBatch = 128;
  constexpr double kMost = 16;
  const double share = std::sqrt((threads > 0 ? threads : available_cores()) / kThreadsOfAComfortableBatch);
  return static_cast<int>(
      std::clamp(share * static_cast<double>(comfortable_batch_size(graph, {})), 1.0, kMost));
}

// A processor pays for padding in full. So it has few sizes, and leaves what does not fill one for the next
// batch.
std::vector<size_t> batch_sizes(const Options& options, const Graph& graph, const Backend& backend) {
  constexpr int kOnEachAccelerator = 32;
  const Batching& batching = options.batching;
  const int on_processor = usual_batch_on_processor(graph, options.device.threads);
  const bool pads = backend.is_accelerator();
  const int usual = pads ? batching.ceiling.value_or(kOnEachAccelerator * backend.replicas())
                         : std::min(batching.ceiling.value_or(on_processor), on_processor);
  const size_t largest = batching.max_batch_size.value_or(usual);
  std::vector<size_t> sizes;
  for (size_t size = pads ? largest : std::bit_floor(largest); size > 1;
       size = pads ? std::bit_floor(size - 1) : size / 4)
    sizes.push_back(size);
  sizes.push_back(1);
  return sizes;
}

}  // namespace

Servable::Servable(const std::string& path, int64_t version, bool of_a_run, const Options& options,
                   Telemetry& telemetry)
    : version_(version),
      wait_seconds_(options.batching.wait_seconds),
      telemetry_(telemetry),
      explainer_(path, options.device) {
  if (!is_file(path)) fail("{}: is missing; `resnet export` writes it, unless --format leaves it out", path);
  Checkpoint checkpoint = read_checkpoint(path);
  if (!of_a_run && !probe_of(checkpoint))
    fail("{}: is a checkpoint of training; make an export of it with `resnet export`", path);
  require_classifier(checkpoint);
  if (!checkpoint.calibration.unknown)
    checkpoint.inference = only_output(checkpoint.inference, kLogitsOutput);
  // One set of programs then serves both decoded files and the clients' own tensors.
  checkpoint.inference = with_float_images(checkpoint.inference);
  signatures_ = signatures_of(checkpoint, checkpoint.predict_takes_bytes);

  std::unique_ptr<Backend> backend = open_device(options.device);
  device_ = backend->description();
  pads_ = backend->is_accelerator();
  sizes_ = batch_sizes(options, checkpoint.inference, *backend);
  predictor_ = std::make_unique<Predictor>(std::move(checkpoint), std::move(backend), options.dtype);
  predictor_->keep_only_batches_of(sizes_);
  malloc_trim(0);  // the smaller variables were on the heap
  for (const size_t size : sizes_) predictor_->run(blank_batch(static_cast<int64_t>(size)));
  worker_ = std::thread(in_current_context([this] {
    for (std::vector<Job> jobs = next_batch(); !jobs.empty(); jobs = next_batch()) run_batch(jobs);
  }));
}

Servable::~Servable() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  worker_.join();
}

std::vector<Servable::Output> Servable::run(const std::vector<Tensor>& images, Deadline deadline) {
  std::vector<std::future<Output>> pending;
  pending.reserve(images.size());
  {
    const std::scoped_lock lock(mutex_);
    for (const Tensor& image : images)
      pending.push_back(
          waiting_.emplace_back(Job{image, &pending, deadline_in(wait_seconds_)}).output.get_future());
  }
  changed_.notify_one();
  // Batches run in order, so the last image is answered last.
  if (deadline != kNoDeadline && pending.back().wait_until(deadline) == std::future_status::timeout) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(waiting_, [&](const Job& job) { return job.request == &pending; });
    refuse(Code::DeadlineExceeded, "the request timed out while its images waited or ran");
  }
  std::vector<Output> rows(images.size());
  std::ranges::transform(pending, rows.begin(), [](auto& row) { return row.get(); });
  return rows;
}

Tensor Servable::blank_batch(int64_t count) const {
  const auto [height, width, channels] = model().preprocessing.shape();
  return {DType::F32, {count, height, width, channels}};
}

// Unless the options let images wait, batches form only while the one before runs.
std::vector<Servable::Job> Servable::next_batch() {
  std::unique_lock lock(mutex_);
  do {
    changed_.wait(lock, [&] { return stopping_ || !waiting_.empty(); });
    if (stopping_) break;
    const Deadline due = waiting_.front().batch_due;
    changed_.wait_until(lock, due, [&] { return stopping_ || waiting_.size() >= sizes_[0]; });
  } while (waiting_.empty());
  size_t count = std::min(waiting_.size(), sizes_[0]);
  if (!pads_ && count > 0) count = *std::ranges::find_if(sizes_, [&](size_t size) { return size <= count; });
  const auto end = waiting_.begin() + static_cast<int64_t>(count);
  std::vector<Job> jobs(std::make_move_iterator(waiting_.begin()), std::make_move_iterator(end));
  waiting_.erase(waiting_.begin(), end);
  return jobs;
}

void Servable::run_batch(std::vector<Job>& jobs) {
  const int64_t count = std::ssize(jobs);
  int64_t answered = 0;
  try {
    Tensor batch = blank_batch(count);
    for (int64_t i = 0; i < count; ++i)
      std::ranges::copy(jobs[i].image.bytes(), example_bytes(batch, i).begin());
    const Predictor::Outputs outputs = predictor_->run(batch);
    telemetry_.count_batch(count);
    for (; answered < count; ++answered) {
      const std::span<const float> logits = row_of(outputs.logits, answered);
      jobs[answered].output.set_value(
          {{logits.begin(), logits.end()}, outputs.familiarity(answered).value_or(Familiarity())});
    }
  } catch (const std::exception&) {
    for (; answered < count; ++answered) jobs[answered].output.set_exception(std::current_exception());
  }
}

}  // namespace resnet::serve
