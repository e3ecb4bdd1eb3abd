#include "app/commands/calibrate_output.h"

#include <fmt/core.h>

#include <cctype>
#include <nlohmann/json.hpp>

#include "app/cli/console.h"
#include "data/split.h"
#include "report/evaluation_json.h"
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

void print_scores(const CalibratedScores& scores, const Thresholds& thresholds) {
  const auto& [split, before, after] = scores;
  print_line(fmt::format("\nOn the {} {} images{}:", after.examples, name_of(split),
                         split == Split::Validation ? ", which it was fitted to" : ""));
  const auto print_change = [](std::string_view name, double from, double to) {
    print_line(fmt::format("  {:19}{:.2f}% before, {:.2f}% after", name, 100 * from, 100 * to));
  };
  const Criterion& headline = task_named(after.task).headline();
  print_change(capitalized(headline.label), headline.of(before).value(), headline.of(after).value());
  print_change("F1", before.f1, after.f1);
  print_change("Calibration error", before.calibration_error, after.calibration_error);
  print_line(fmt::format("  {:19}{:.4g} before, {:.4g} after", "Loss", before.loss, after.loss));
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
}

}  // namespace

OrderedJson calibration_json(const CalibrationResult& result) {
  const Calibration& calibration = result.calibration;
  OrderedJson json = {{"path", result.path},
                      {"dtype", compute_type_name(calibration.dtype)},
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
