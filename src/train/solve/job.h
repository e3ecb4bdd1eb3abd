#pragma once

#include "runtime/monitor.h"
#include "train/config/resolve.h"

namespace resnet {

/// What every part of a solved run works from.
struct SolveJob {
  const TrainRequest& request;
  const Dataset& data;
  const Host& host;
  const Monitor& monitor;

  const TrainConfig& config() const { return request.config; }
  int threads() const { return config().threads.value_or(0); }
  /// A lone test split stands in for the validation split, but must have no say.
  bool has_validation() const { return !data.validation.empty() && data.validation.role != Split::Test; }
};

}  // namespace resnet
