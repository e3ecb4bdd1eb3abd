#include "app/commands/calibrate_output.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>

#include "app/cli/console.h"
#include "data/split.h"
#include "report/evaluation_json.h"
#include "report/summary.h"
#include "runtime/precision.h"
#include "tasks/task.h"

namespace resnet {
namespace {

void add_share(OrderedJson& json, const std::string& key, int64_t part, int64_t whole) {
  json[key] = whole > 0 ? OrderedJson(fraction(part, whole)) : OrderedJson();
  json[key + "_interval"] = whole > 0 ? OrderedJson(wilson_interval(part, whole)) : OrderedJson();
}

/// Such as "96.0% (88.9% to 98.6%)".
std::string share_text(int64_t part, int64_t whole) {
  if (whole == 0) return "-";
  const auto [low, high] = wilson_interval(part, whole);
  return fmt::format("{:.1f}% ({:.1f}% to {:.1f}%)", 100 * fraction(part, whole), 100 * low, 100 * high);
}

std::string capitalized(std::string text) {
  text[0] = static_cast<char>(std::toupper(text[0]));
  return text;
}

/// The images that a class had wrong before the thresholds, and has wrong now.
struct Cost {
  std::string name;
  int64_t images = 0, before = 0, after = 0;

  double rise() const { return fraction(after - before, images); }
};

/// With one label, another class's threshold takes a class's images.
Cost lost_images(const ClassScore& before, const ClassScore& after) {
  return {after.name, after.examples, before.examples - before.correct, after.examples - after.correct};
}

/// With several, a label's own threshold gives it to images that lack it.
Cost false_alarms(const ClassScore& before, const ClassScore& after, int64_t examples) {
  return {after.name, examples - after.examples, before.predicted - before.correct,
          after.predicted - after.correct};
}

void print_costs(const Evaluation& before, const Evaluation& after) {
  const bool has_several_labels = task_named(after.task).target_kind() != TargetKind::Class;
  std::vector<Cost> costs;
  for (size_t index = 0; index < after.classes.size(); ++index) {
    const ClassScore &then = before.classes[index], &now = after.classes[index];
    const Cost cost = has_several_labels ? false_alarms(then, now, after.examples) : lost_images(then, now);
    if (cost.after > cost.before) costs.push_back(cost);
  }
  std::ranges::stable_sort(costs, std::greater(), &Cost::rise);
  if (costs.empty())
    print_line(has_several_labels ? "  No label is given to more images that lack it."
                                  : "  No class loses images.");
  for (const auto& [name, images, wrong_before, wrong_now] : costs) {
    const std::string what =
        has_several_labels
            ? fmt::format("of the {} images without '{}' are now given it", images, name)
            : fmt::format("of the {} images of '{}' are now taken for another class", images, name);
    print_line(printable(fmt::format("  Cost: {} {}, up from {:.1f}%.", share_text(wrong_now, images), what,
                                     100 * fraction(wrong_before, images))));
  }
}

void print_class_scores(const Evaluation& before, const Evaluation& after) {
  const auto print_change = [](std::string_view name, double from, double to, std::string_view note = {}) {
    print_line(fmt::format("  {:19}{:.2f}% before, {:.2f}% after{}", name, 100 * from, 100 * to, note));
  };
  const Criterion& headline = task_named(after.task).headline();
  print_change(capitalized(headline.label), headline.of(before).value(), headline.of(after).value(),
               fmt::format(" ({})", describe_interval(headline_score(after).interval.value(), headline)));
  print_change("F1", before.f1, after.f1);
  print_change("Calibration error", before.calibration_error, after.calibration_error);
  print_line(fmt::format("  {:19}{:.4g} before, {:.4g} after", "Loss", before.loss, after.loss));
}

void print_scores(const CalibratedScores& scores, const Thresholds& thresholds) {
  const auto& [split, before, after] = scores;
  print_line(fmt::format("\nOn the {}{}:", describe_examples(after),
                         split == Split::Validation ? ", which it was fitted to" : ""));
  if (!task_named(after.task).measures()) print_class_scores(before, after);
  if (after.unknown)
    print_line(fmt::format("  {:19}{}", "Called unknown", share_text(*after.unknown, after.examples)));
  if (thresholds.empty()) return;
  constexpr const char* kRow = "  {:>9}  {:26}{:26}{}";
  print_line(fmt::format(kRow, "Threshold", "Recall (95% interval)", "Precision (95% interval)", "Class"));
  for (const auto& [index, probability] : thresholds) {
    const ClassScore& score = after.classes[index];
    print_line(fmt::format(kRow, fmt::format("{:.4g}", probability),
                           share_text(score.correct, score.examples),
                           share_text(score.correct, score.predicted), printable(score.name)));
  }
  print_costs(before, after);
}

}  // namespace

OrderedJson calibration_json(const CalibrationResult& result) {
  const Calibration& calibration = result.calibration;
  OrderedJson json = {{"path", result.path},
                      {"dtype", compute_type_name(calibration.dtype)},
                      {"scored_by", scored_by(result.scores.at(0).after)},
                      {"temperature", calibration.temperature},
                      {"thresholds", OrderedJson::array()}};
  for (const auto& [index, probability] : calibration.thresholds) {
    OrderedJson entry = {{"class", result.scores.at(0).after.classes[index].name},
                         {"threshold", probability}};
    for (const CalibratedScores& scores : result.scores) {
      const ClassScore& score = scores.after.classes[index];
      OrderedJson& on_split = entry[std::string(name_of(scores.split))];
      add_share(on_split, "recall", score.correct, score.examples);
      add_share(on_split, "precision", score.correct, score.predicted);
    }
    json["thresholds"].push_back(entry);
  }
  if (calibration.unknown) json["least_familiarity"] = calibration.unknown->least_familiarity;
  for (const auto& [split, before, after] : result.scores) {
    OrderedJson& on_split = json[std::string(name_of(split))];
    on_split = {{"before", OrderedJson::object()}, {"after", OrderedJson::object()}};
    add_evaluation_fields(on_split["before"], before);
    add_evaluation_fields(on_split["after"], after);
  }
  return json;
}

void print_calibration(const CalibrationResult& result) {
  print_line(printable(fmt::format("{} now has: {}.", result.path, describe(result.calibration))));
  for (const CalibratedScores& scores : result.scores) print_scores(scores, result.calibration.thresholds);
  print_line("\nExport the model again to serve it with this. `resnet calibrate --undo` removes it.");
}

}  // namespace resnet
