#include "report/evaluation_json.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "runtime/precision.h"

namespace resnet {

void add_evaluation_fields(OrderedJson& json, const Evaluation& e) {
  OrderedJson classes = OrderedJson::array();
  for (const ClassScore& score : e.classes) {
    classes.push_back({{"name", score.name},
                       {"examples", score.examples},
                       {"precision", score.precision().value_or(NAN)},
                       {"recall", score.recall().value_or(NAN)},
                       {"roc_auc", score.roc_auc.value_or(NAN)},
                       {"average_precision", score.average_precision.value_or(NAN)}});
  }
  json.update({{"examples", e.examples},
               {"top1", e.top1},
               {"top5", e.top5},
               {"loss", e.loss},
               {"skipped", e.skipped},
               {"top1_interval", {e.top1_low, e.top1_high}},
               {"balanced_accuracy", e.balanced_accuracy},
               {"majority_share", e.majority_share},
               {"calibration_error", e.calibration_error},
               {"f1", e.f1},
               {"roc_auc", e.roc_auc.value_or(NAN)},
               {"mean_average_precision", e.mean_average_precision.value_or(NAN)},
               {"per_class", classes}});
  if (e.unknown) json["unknown"] = *e.unknown;
  if (!e.metrics.empty()) json["metrics"] = e.metrics;
}

OrderedJson evaluation_json(const Evaluation& evaluation) {
  OrderedJson json = {{"step", evaluation.step}};
  add_evaluation_fields(json, evaluation);
  json["dtype"] = compute_type_name(evaluation.dtype);
  json["synthetic"] = evaluation.synthetic;
  return json;
}

}  // namespace resnet
