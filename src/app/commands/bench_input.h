#pragma once

#include <optional>
#include <string>

#include "app/cli/flags.h"
#include "data/dataset.h"

namespace resnet {

/// `resnet bench --input_only`: how fast the training loader runs with nothing to feed.
struct InputBench {
  bool input_only = false;
  std::string recipe = "fast";
  bool reduced_decoding = true;

  void add_to(Flags& flags);
  /// Times `steps` batches, by default as many as take five seconds, and prints the result.
  /// `config` has its defaults filled in.
  void run(const DataOptions& data, const TrainConfig& config, std::optional<int64_t> batch_size,
           std::optional<int64_t> steps, bool json) const;
};

}  // namespace resnet
