#pragma once

#include "checkpoint/checkpoint.h"
#include "data/scored_data.h"
#include "resnet/config.h"
#include "runtime/host.h"

namespace resnet {

/// The data that a trained model is to be run on.
struct ModelData {
  DataOptions options;
  ScoredModel model;

  DataSplit open(std::optional<Split> split) const { return open_evaluation_data(options, model, split); }
};

/// If `config` names no data, it gets that of the model's run. Throws UsageError.
ModelData find_model_data(EvaluateConfig& config, const Checkpoint& model, const Host& host);

}  // namespace resnet
