#pragma once

#include "resnet/config.h"
#include "runtime/host.h"

namespace resnet {

struct WatchOptions {
  /// Score the checkpoints that are there already too, and not only the newest.
  bool from_oldest = false;
  /// Seconds to wait for a new checkpoint. Without it, for ever.
  std::optional<double> timeout;
};

/// Scores each new checkpoint in `config.model_dir`, until the run is finished. The scores go to the host's
/// observers, TensorBoard and results.tsv. Throws Interrupted.
void watch_run(const EvaluateConfig& config, const WatchOptions& options, const Host& host);

}  // namespace resnet
