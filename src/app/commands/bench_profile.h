#pragma once

#include <optional>
#include <vector>

#include "core/json.h"
#include "graph/backend.h"

namespace resnet {

/// The kernels of several runs of one step, ready to be shown.
class StepProfile {
 public:
  /// Each kernel counts with its median time. Throws Error if the back end gave no kernels.
  StepProfile(const std::vector<std::vector<KernelProfile>>& runs, std::optional<DevicePeaks> peaks);

  /// The kernels that take at least 0.1% of the step, in order, then totals for each kind of kernel.
  void print() const;
  /// An object with the peaks and every kernel.
  OrderedJson json() const;

 private:
  std::vector<KernelProfile> kernels_;
  std::optional<DevicePeaks> peaks_;
};

double median(std::vector<double> values);

/// Each kernel and each task, with its median time over several runs. Throws Error if there are no kernels.
std::vector<KernelProfile> median_run(const std::vector<std::vector<KernelProfile>>& runs);

}  // namespace resnet
