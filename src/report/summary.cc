#include "report/summary.h"

#include <algorithm>

#include "core/error.h"

namespace resnet {

namespace {

/// Such as ", F1 91.20%". Empty if it cannot be had.
std::string mention(const Criterion& criterion, const Evaluation& e) {
  const std::optional<double> score = criterion.of(e);
  return score ? ", " + criterion.describe(*score) : "";
}

}  // namespace

std::string describe(const Evaluation& e, const Criterion* criterion) {
  std::string line =
      fmt::format("Step {}: {} {:.2f}%", e.step, e.multilabel ? "exact match" : "top-1", 100 * e.top1);
  if (e.classes.size() > 5 && !e.multilabel) line += fmt::format(", top-5 {:.2f}%", 100 * e.top5);
  if (e.multilabel) line += mention(criterion_named("mean_average_precision"), e);
  if (criterion != nullptr && criterion->name != "top1" && !criterion->is_loss &&
      line.find(criterion->label) == std::string::npos)
    line += mention(*criterion, e);
  for (const auto& [name, value] : e.metrics) line += fmt::format(", {} {:.4g}", name, value);
  line += fmt::format(", loss {:.4g} on {} images", e.loss, e.examples);
  if (e.skipped > 0) line += fmt::format("; {} more could not be decoded", e.skipped);
  if (e.non_finite > 0) line += fmt::format("; the answers for {} were not finite", e.non_finite);
  return line;
}

std::map<std::string, double> scalars_of(const Evaluation& e) {
  std::map<std::string, double> scalars = e.metrics;
  scalars.insert({{"loss", e.loss}, {"accuracy", e.top1}});
  if (!e.multilabel) scalars.emplace("accuracy_top_5", e.top5);
  if (e.multilabel && e.mean_average_precision)
    scalars.emplace("mean_average_precision", *e.mean_average_precision);
  return scalars;
}

void require_distinct_metrics(const Model& custom) {
  for (const auto& [taken, value] : scalars_of({})) {
    if (custom.metrics.contains(taken)) fail("the metric '{}' is built in; give yours another name", taken);
  }
}

}  // namespace resnet
