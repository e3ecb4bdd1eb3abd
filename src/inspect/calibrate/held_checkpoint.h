#pragma once

#include <map>
#include <optional>
#include <string>

#include "checkpoint/checkpoint.h"
#include "io/writer_lock.h"
#include "runtime/monitor.h"

namespace resnet {

/// A checkpoint to calibrate, which no trainer can replace while this lives.
class HeldCheckpoint {
 public:
  /// `path` is a run, or one checkpoint. Throws Error if a trainer has it, or it is not ours to change.
  HeldCheckpoint(const std::string& path, const std::optional<std::string>& which, const Monitor& monitor);

  Checkpoint& model() { return model_; }

  /// Writes `model` back. Throws Error if the file is no longer the one that was read.
  void store() const;
  /// If it lies in a run's folder, it becomes that run's model.
  void make_runs_model() const;

 private:
  void lock_run(const std::string& folder);
  /// A link may lead from one run's folder into another's.
  void lock_runs_of(const std::string& file);

  std::map<std::string, WriterLock> locks_;  ///< by canonical folder
  Checkpoint model_;
  uint64_t version_ = 0;
};

}  // namespace resnet
