#include "report/evaluation_json.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "report/summary.h"
#include "runtime/precision.h"

namespace resnet {
namespace {

void add_scores(OrderedJson& json, const std::vector<Score>& scores) {
  for (const auto& [name, value, interval] : scores) {
    json[name] = value.value_or(NAN);
    if (interval) json[name + "_interval"] = *interval;
  }
}

}  // namespace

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
  json["examples"] = e.examples;
  json["skipped"] = e.skipped;
  json["leaked"] = e.leaked;
  json["scored_by"] = scored_by(e);
  json["optimistic"] = e.optimistic;
  add_scores(json, e.scores);
  json["per_class"] = classes;
  for (const auto& [name, examples, scores] : e.columns) {
    OrderedJson column = {{"name", name}, {"examples", examples}};
    add_scores(column, scores);
    json["per_column"].push_back(column);
  }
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

OrderedJson evaluation_json(const std::optional<Evaluation>& evaluation) {
  return evaluation ? evaluation_json(*evaluation) : OrderedJson();
}

OrderedJson candidates_json(const std::vector<Candidate>& candidates) {
  OrderedJson json = OrderedJson::array();
  for (const Candidate& each : candidates) {
    json.push_back(
        {{"pretrained", each.pretrained},
         {"resize_mode", each.resize_mode},
         {"features", each.features},
         {"examples", each.examples},
         {"score", each.score.value_or(NAN)},
         {"loss", each.loss.value_or(NAN)},
         {"megabytes", each.megabytes},
         {"images_per_second", each.images_per_second.value_or(NAN)},
         {"chosen", each.chosen},
         {"why_skipped", each.why_skipped.empty() ? OrderedJson() : OrderedJson(each.why_skipped)}});
  }
  return json;
}

}  // namespace resnet
