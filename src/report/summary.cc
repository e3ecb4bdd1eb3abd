#include "report/summary.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "tasks/task.h"

namespace resnet {

std::string describe(const Evaluation& e, const Criterion* criterion) {
  std::vector<std::string> scores = task_named(e.task).score_sheet(e).brief;
  if (criterion != nullptr && criterion->name != loss_criterion().name) {
    const std::optional<double> score = criterion->of(e);
    if (score && std::ranges::count(scores, criterion->describe(*score)) == 0)
      scores.push_back(criterion->describe(*score));
  }
  std::string line = fmt::format("Step {}: {}", e.step, fmt::join(scores, ", "));
  for (const auto& [name, value] : e.metrics) line += fmt::format(", {} {:.4g}", name, value);
  line += fmt::format(", loss {:.4g} on {} images", e.loss, e.examples);
  if (e.skipped > 0) line += fmt::format("; {} more could not be decoded", e.skipped);
  if (e.leaked > 0) line += fmt::format("; {} more are copies of training images, and left out", e.leaked);
  if (e.non_finite > 0) line += fmt::format("; the answers for {} were not finite", e.non_finite);
  if (e.optimistic) line += "; they helped to choose the model, so this is a little high";
  return line;
}

std::map<std::string, double> scalars_of(const Evaluation& e) {
  std::map<std::string, double> scalars = e.metrics;
  scalars.emplace("loss", e.loss);
  scalars.merge(task_named(e.task).score_sheet(e).scalars);
  return scalars;
}

void require_distinct_metrics(const Model& custom) {
  for (const auto& [taken, value] : scalars_of({})) {
    if (custom.metrics.contains(taken)) fail("the metric '{}' is built in; give yours another name", taken);
  }
}

}  // namespace resnet
