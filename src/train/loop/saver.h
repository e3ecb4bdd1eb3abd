#pragma once

#include <future>

#include "core/clock.h"
#include "train/loop/phase_programs.h"
#include "train/loop/run_state.h"
#include "train/run_folder.h"

namespace resnet {

/// Writes a run's checkpoints and results, and rotates old checkpoints away. On every rank but the first it
/// only keeps count. The references must outlive it.
class Saver {
 public:
  /// `saved_step` is that of the checkpoint that the run resumes, or -1. Touches no file.
  Saver(const Plan& plan, const RunFolder& folder, Backend& backend, RunPrograms& programs,
        int64_t saved_step);

  /// Makes the folder ready, once it is claimed.
  void open();

  int64_t saved_step() const { return saved_step_; }
  double seconds_since_save() const { return seconds_since(saved_at_); }
  /// By the plan's periods.
  bool is_due(int64_t step) const;

  /// Waits for the save before it. No step may be pending. A checkpoint that is kept for good stays as it is.
  void save(const RunState& state);
  /// Makes a step that is saved the run's model, and keeps it for good.
  void declare_result(int64_t step);
  /// Both throw the Error of a save that failed in the background; the first does not wait.
  void poll();
  void finish();

 private:
  using Fetch = std::function<Tensor(const std::string& stored_name)>;
  CheckpointInfo describe_checkpoint(const RunState& state) const;
  void write(const RunState& state);
  void store(const CheckpointInfo& info, const RunState& state, const Fetch& fetch);

  const Plan& plan_;
  const RunFolder& folder_;
  Backend& backend_;
  RunPrograms& programs_;
  std::vector<Variable> stored_;
  std::map<std::string, std::string> device_names_;
  int64_t saved_step_;
  std::set<int64_t> kept_;
  Clock::time_point saved_at_ = Clock::now();
  bool writes_results_ = true;
  size_t results_written_ = 0;
  std::future<void> storing_;  // last, since destroying it waits
};

}  // namespace resnet
