#include "report/summary.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "tasks/task.h"

namespace resnet {

std::string scored_by(const Evaluation& e) {
  return std::string(e.cross_validated ? kCrossValidation : name_of(e.split));
}

std::string describe_examples(int64_t examples, std::string_view scored_by) {
  if (scored_by == kCrossValidation) return fmt::format("{} training images, by cross-validation", examples);
  return fmt::format("{} {} images", examples, scored_by == name_of(Split::Train) ? "training" : scored_by);
}

std::string describe_examples(const Evaluation& e) { return describe_examples(e.examples, scored_by(e)); }

Score headline_score(const Evaluation& e) {
  const std::string& name = task_named(e.task).headline().name;
  const auto found = std::ranges::find(e.scores, name, &Score::name);
  return found != e.scores.end() ? *found : Score{name};
}

std::string describe_interval(std::pair<double, double> interval, const Criterion& criterion) {
  const auto spelt = [&](double end) {
    return criterion.is_share ? percent(end) : fmt::format("{:.4g}", end);
  };
  return fmt::format("95% interval {} to {}", spelt(interval.first), spelt(interval.second));
}

std::string describe_scores(const Evaluation& e, const Criterion* criterion) {
  const Task& task = task_named(e.task);
  std::vector<std::string> scores = task.score_sheet(e).brief;
  if (criterion != nullptr && criterion->name != loss_criterion().name) {
    const std::optional<double> score = criterion->of(e);
    if (score && std::ranges::count(scores, criterion->describe(*score)) == 0)
      scores.push_back(criterion->describe(*score));
  }
  if (const std::optional<std::pair<double, double>> interval = headline_score(e).interval)
    scores.at(0) += fmt::format(" ({})", describe_interval(*interval, task.headline()));
  std::string line = fmt::to_string(fmt::join(scores, ", "));
  for (const auto& [name, value] : e.metrics) line += fmt::format(", {} {:.4g}", name, value);
  if (!task.remembers()) line += fmt::format(", loss {:.4g}", e.loss);
  line += (task.remembers() ? ", on " : " on ") + describe_examples(e);
  if (e.skipped > 0) line += fmt::format("; {} more could not be decoded", e.skipped);
  if (e.leaked > 0) line += fmt::format("; {} more are copies of training images, and left out", e.leaked);
  if (e.non_finite > 0) line += fmt::format("; the answers for {} were not finite", e.non_finite);
  if (e.optimistic) line += "; they helped to choose the model, so this is a little high";
  return line;
}

std::string describe(const Evaluation& e, const Criterion* criterion) {
  return fmt::format("Step {}: {}", e.step, describe_scores(e, criterion));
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
