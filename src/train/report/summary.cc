#include "train/report/summary.h"

#include <algorithm>

#include "core/error.h"
#include "models/family.h"

namespace resnet {

std::string describe(const Evaluation& e) {
  std::string line = fmt::format("Step {}: top-1 {:.2f}%", e.step, 100 * e.top1);
  if (e.classes.size() > 5) line += fmt::format(", top-5 {:.2f}%", 100 * e.top5);
  for (const auto& [name, value] : e.metrics) line += fmt::format(", {} {:.4g}", name, value);
  line += fmt::format(", loss {:.4g} on {} images", e.loss, e.examples);
  if (e.skipped > 0) line += fmt::format("; {} more could not be decoded", e.skipped);
  if (e.non_finite > 0) line += fmt::format("; the answers for {} were not finite", e.non_finite);
  return line;
}

std::map<std::string, double> scalars_of(const Evaluation& e) {
  std::map<std::string, double> scalars = e.metrics;
  scalars.insert({{"loss", e.loss}, {"accuracy", e.top1}, {"accuracy_top_5", e.top5}});
  return scalars;
}

void require_distinct_metrics(const Model& custom) {
  for (const auto& [taken, value] : scalars_of({})) {
    if (custom.metrics.contains(taken)) fail("the metric '{}' is built in; give yours another name", taken);
  }
}

std::string evaluation_report(const std::string& title, const CheckpointInfo& model, const Metrics& metrics,
                              const DataSplit& split, const Curves& curves, const Facts& more_facts) {
  Report report = {.title = title,
                   .facts = {{"Model", describe_model(model)}, {"Step", std::to_string(metrics.step)}},
                   .class_names = model.classes,
                   .metrics = metrics,
                   .curves = curves,
                   .picture = [&](int64_t index) {
                     return example_picture(split, index, model.preprocessing.pixel_rules);
                   }};
  for (const auto& [label, name] : {std::pair("Recipe", "recipe"), {"Started from", "pretrained"}}) {
    if (model.settings.contains(name)) report.facts.emplace_back(label, model.settings.at(name));
  }
  if (trained_on_synthetic_data(model))
    report.facts.emplace_back("Training data", "synthetic: the scores mean nothing");
  if (metrics.skipped > 0)
    report.facts.emplace_back("Images that could not be decoded", std::to_string(metrics.skipped));
  std::ranges::copy(more_facts, std::back_inserter(report.facts));
  return render_report(report);
}

}  // namespace resnet
