#pragma once

#include <memory>

#include "cluster/group.h"

namespace resnet {

inline constexpr bool kBuiltWithMpi = RESNET_WITH_MPI;

/// A group that a launcher started.
class LaunchedGroup : public Group {
 public:
  /// Collective: call it last, after success.
  virtual void leave() = 0;
  /// Ends every rank.
  [[noreturn]] virtual void abort(int status) = 0;
};

/// Joins the other ranks if mpirun or srun started several, and takes this rank's share of the host's cores.
/// Null for a process alone. Call it once, before starting any thread. A rank that is silent for
/// `timeout_seconds`, or keeps the others waiting for as long, ends the job.
std::unique_ptr<LaunchedGroup> join_job(double timeout_seconds);

/// Defined only if `kBuiltWithMpi`.
std::unique_ptr<LaunchedGroup> start_mpi(double timeout_seconds);

}  // namespace resnet
