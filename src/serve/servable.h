#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <thread>

#include "export/signatures.h"
#include "runtime/predictor.h"
#include "serve/deadline.h"
#include "serve/explainer.h"
#include "serve/options.h"
#include "serve/telemetry.h"

namespace resnet::serve {

/// One version of the model, with the thread that runs it on whatever images are waiting.
class Servable {
 public:
  /// Loads the serving file, checks its probe, and compiles and runs every batch size. Only with `of_a_run`
  /// may it be a checkpoint of training. Throws Error.
  Servable(const std::string& path, int64_t version, bool of_a_run, const Options& options,
           Telemetry& telemetry);
  /// Finishes what is waiting.
  ~Servable();
  Servable(const Servable&) = delete;
  Servable& operator=(const Servable&) = delete;

  int64_t version() const { return version_; }
  const std::string& device() const { return device_; }
  const CheckpointInfo& model() const { return predictor_->model(); }
  const Task& task() const { return predictor_->task(); }
  const std::vector<Signature>& signatures() const { return signatures_; }
  Explainer& explainer() { return explainer_; }

  struct Output {
    std::vector<float> logits;
    Familiarity familiarity;
  };
  /// What the model gives for each of `images`, which are float32 [H, W, C] from 0 to 255. Safe from any
  /// thread. Throws Refusal at the deadline, and those that are still waiting then never run.
  std::vector<Output> run(const std::vector<Tensor>& images, Deadline deadline = kNoDeadline);

  std::vector<RankedClass> decide(std::span<const float> logits, int top_k) const {
    return predictor_->decide(logits, top_k);
  }

 private:
  struct Job {
    Tensor image;
    const void* request = nullptr;
    Deadline batch_due;  ///< until when it waits for its batch to fill
    std::promise<Output> output;
  };
  Tensor blank_batch(int64_t count) const;
  std::vector<Job> next_batch();
  void run_batch(std::vector<Job>& jobs);

  const int64_t version_;
  const double wait_seconds_;
  Telemetry& telemetry_;
  Explainer explainer_;
  std::string device_;
  bool pads_ = false;
  std::vector<size_t> sizes_;  ///< of the batches that are compiled, largest first
  std::unique_ptr<Predictor> predictor_;
  std::vector<Signature> signatures_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Job> waiting_;
  bool stopping_ = false;
  std::thread worker_;
};

}  // namespace resnet::serve
