#pragma once

#include <future>

#include "checkpoint/checkpoint.h"
#include "graph/backend.h"
#include "nn/averages.h"
#include "train/run_folder.h"
#include "train/run_state.h"

namespace resnet {

/// Writes a run's checkpoints and results, and rotates old checkpoints away. The references must outlive it.
class Saver {
 public:
  /// `in_background` trades the memory for one copy of the state against the time of each write.
  Saver(const RunFolder& folder, Backend& backend, std::vector<Variable> variables, int keep,
        bool in_background);

  /// Waits for the save before it. `info` holds `state` already.
  void save(CheckpointInfo info, const RunState& state);
  /// Both throw the Error of a save that failed in the background; the first does not wait.
  void poll();
  void finish();

 private:
  using Fetch = std::function<Tensor(const std::string& stored_name)>;
  void store(const CheckpointInfo& info, const RunState& state, const Fetch& fetch);

  const RunFolder& folder_;
  Backend& backend_;
  std::vector<Variable> stored_;
  std::map<std::string, std::string> device_names_;
  int keep_;
  bool in_background_;
  bool writes_results_ = true;
  size_t results_written_ = 0;
  std::future<void> storing_;  // last, since destroying it waits
};

}  // namespace resnet
