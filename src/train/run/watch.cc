#include "train/run/watch.h"

#include <algorithm>
#include <thread>

#include "checkpoint/model_dir.h"
#include "core/error.h"
#include "core/notice.h"
#include "formats/events.h"
#include "report/summary.h"
#include "train/loop/run_state.h"
#include "train/run/evaluate_run.h"
#include "train/run_folder.h"

namespace resnet {
namespace {

constexpr auto kPollPeriod = std::chrono::milliseconds(200);

/// Gives a folder's checkpoints as they come. A trainer may save one step twice, the second time only to say
/// that the run has ended there, so a file that has been replaced comes again.
class CheckpointFeed {
 public:
  CheckpointFeed(std::string folder, const WatchOptions& options)
      : folder_(std::move(folder)), options_(options) {}

  /// Nothing once the timeout has passed.
  std::optional<Checkpoint> next(const Monitor& monitor) {
    const Clock::time_point began = Clock::now();
    if (step_ < 0 && checkpoint_steps(folder_).empty()) notice("Waiting for a checkpoint in {}.", folder_);
    while (true) {
      if (!advance()) {
        if (options_.timeout && seconds_since(began) >= *options_.timeout) return std::nullopt;
        monitor.poll_alone();
        std::this_thread::sleep_for(kPollPeriod);
      } else if (std::optional<Checkpoint> checkpoint = read()) {
        return checkpoint;
      }
    }
  }

  bool is_at_newest() const { return checkpoint_steps(folder_).back() == step_; }

 private:
  std::optional<uint64_t> version_of(int64_t step) const {
    const std::optional<FileInfo> info = file_info(checkpoint_path(folder_, step));
    return info ? std::optional(info->version) : std::nullopt;
  }

  /// False if there is nothing new.
  bool advance() {
    const std::vector<int64_t> steps = checkpoint_steps(folder_);
    const auto later = std::ranges::upper_bound(steps, step_);
    const bool has_later = later != steps.end();
    if (has_later) step_ = step_ < 0 && !options_.from_oldest ? steps.back() : *later;
    if (step_ < 0) return false;
    const std::optional<uint64_t> before = std::exchange(version_, version_of(step_));
    return has_later || (version_ && version_ != before);
  }

  std::optional<Checkpoint> read() const {
    try {
      return read_checkpoint(checkpoint_path(folder_, step_));
    } catch (const NewerFormat&) {
      throw;
    } catch (const Error& error) {
      notice("{}. Passing over it.", error.what());
      return std::nullopt;
    }
  }

  std::string folder_;
  WatchOptions options_;
  int64_t step_ = -1;
  std::optional<uint64_t> version_;
};

/// Adds scores to the run's folder, beside its trainer.
class WatchLog {
 public:
  explicit WatchLog(std::string folder) : folder_(std::move(folder)) {}

  void add(const Evaluation& scores, const RunState& state) {
    // A trainer that evaluates keeps results.tsv itself.
    if (state.results.empty()) {
      const int64_t batch_size = std::max<int64_t>(state.examples_seen / std::max<int64_t>(state.step, 1), 1);
      results_.push_back(result_row(contest_epoch(state.step, state.data_examples, batch_size),
                                    state.train_seconds, scores));
    }
    try {
      if (!events_) events_.emplace(join_path(folder_, RunFolder::kWatchEvents), scores.step);
      const std::map<std::string, double> scalars = scalars_of(scores);
      events_->write_scalars(scores.step, {scalars.begin(), scalars.end()});
      if (!results_.empty()) RunFolder(folder_, /*locks=*/false).write_results(results_);
    } catch (const IoError& error) {
      notice("TensorBoard and results.tsv will not show this score: {}.", error.what());
    }
  }

 private:
  std::string folder_;
  std::optional<EventWriter> events_;
  std::vector<ResultRow> results_;
};

}  // namespace

void watch_run(const EvaluateConfig& config, const WatchOptions& options, const Host& host) {
  CheckpointScorer scorer(config, host);
  const std::string folder = config.model_dir.value_or("");
  if (folder.empty() || is_file(folder) || !config.checkpoint.value_or("").empty() ||
      !config.pretrained.value_or("").empty()) {
    fail_usage(
        "--watch follows the folder that --model_dir names, and takes no --checkpoint or --pretrained");
  }
  if (config.test_input_size.value_or(false))
    fail_usage("--test_input_size is for timm's weights, and --watch follows a run; leave it out");
  if (host.group->size() > 1) fail_usage("--watch runs in one process; start it without mpirun or srun");

  CheckpointFeed feed(folder, options);
  WatchLog log(folder);
  std::optional<int64_t> scored_step;
  while (std::optional<Checkpoint> model = feed.next(scorer.monitor())) {
    const RunState state = decode_run_state(*model);
    if (state.step != scored_step) log.add(scorer.score(*model), state);
    scored_step = state.step;
    if (state.finished && feed.is_at_newest()) return;
  }
  if (!scored_step)
    fail("{}: no checkpoint came within --eval_timeout; check that the trainer uses this folder", folder);
  notice("No new checkpoint came within --eval_timeout.");
}

}  // namespace resnet
