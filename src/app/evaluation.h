#pragma once

#include <optional>
#include <string>

#include "app/console.h"
#include "app/data_flags.h"
#include "app/model_flags.h"
#include "runtime/device.h"
#include "train/evaluator.h"

namespace resnet {

/// What `eval` does, and `train` with --eval_only or --mode eval.
struct EvaluationRequest {
  ModelFlags model;
  DeviceOptions device;
  std::optional<int> batch_size;
  std::string dtype = "fp32";
  std::string report;
  bool watch = false;
  bool from_oldest = false;  ///< `watch` scores the checkpoints that are there already too
  std::optional<double> timeout;
  /// For its metrics.
  const Model* custom = nullptr;
};

/// Scores and prints. Flags of `data` that were left out are taken from the run, unless other data is named.
void evaluate_models(const EvaluationRequest& request, Flags& flags, DataFlags& data);

void add_evaluation_fields(JsonObject& json, const Evaluation& evaluation,
                           const std::vector<std::string>& classes);

/// Says so if `dtype` is a half type that will not be faster on `backend`.
void notice_if_not_faster(const Backend& backend, DType dtype);

}  // namespace resnet
