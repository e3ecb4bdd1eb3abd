#include "resnet/train.h"

#include "api/public_errors.h"
#include "train/run/evaluate_run.h"
#include "train/run/export_run.h"
#include "train/run/train_run.h"

namespace resnet {

TrainResult train(const TrainConfig& config, const Controls& controls) {
  return with_public_errors([&] { return run_training({config}, host_of(controls)); });
}

Evaluation evaluate(const EvaluateConfig& config, const Controls& controls) {
  return with_public_errors([&] { return run_evaluation(config, host_of(controls)); });
}

std::string export_model(const ExportConfig& config, const Controls& controls) {
  return with_public_errors([&] { return run_export(config, host_of(controls)).folder; });
}

}  // namespace resnet
