#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "core/json.h"
#include "graph/backend.h"

namespace resnet {

/// How a step would run on more threads than this machine has, from the times of its tasks.
class ModelledScaling {
 public:
  /// Both are one step's kernels: as planned for one thread, and for `threads`.
  ModelledScaling(const std::vector<KernelProfile>& for_one, const std::vector<KernelProfile>& for_many,
                  int threads);

  /// The efficiency, what it loses to each cause, and the kinds of kernel that lose the most.
  void print() const;
  OrderedJson json() const;

 private:
  /// In seconds, summed over all threads.
  struct Idleness {
    double waiting = 0, handover = 0;

    double seconds() const { return waiting + handover; }
  };

  void add_loop(std::span<const KernelProfile> kernels);
  double share_of(double seconds) const { return seconds / (work_ + idle_.seconds()); }
  double step_seconds() const { return (work_ + idle_.seconds()) / threads_; }

  int threads_;
  int64_t loops_ = 0;
  double bytes_ = 0;
  double needed_ = 0, work_ = 0;  // the seconds of all tasks, as planned for one thread and for many
  Idleness idle_;
  std::map<std::string, Idleness> idle_by_kernel_;
};

}  // namespace resnet
