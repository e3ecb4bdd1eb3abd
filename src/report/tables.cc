#include "report/tables.h"

#include <fmt/format.h>

#include <cmath>

#include "core/error.h"
#include "io/spreadsheet.h"

namespace resnet {

void require_room_for_table(const std::string& path, std::string_view headings) {
  if (is_folder(path)) fail_usage("{} is a folder; name a file that ends in .csv", path);
  require_writable_folder(parent_path(path));
  if (!is_file(path)) return;
  const FileReader file(path);
  if (!headings.starts_with(file.read(0, std::min(file.size(), std::ssize(headings)))))
    fail("{}: holds something else, which would be lost; name a new file", path);
}

PredictionTable::PredictionTable(const std::string& path, const CheckpointInfo& model, const DataSplit& split)
    : model_(model), split_(split), writer_(path) {
  std::vector<std::string> headings;
  if (model.calibration.unknown) headings.emplace_back("unknown");
  for (const std::string& name : model.classes) headings.push_back(csv_text("probability_" + name));
  writer_.write(fmt::format("{}{}\n", kFirstHeadings, fmt::join(headings, ",")));
}

std::string PredictionTable::names_cell(std::span<const int32_t> classes) const {
  std::vector<std::string_view> names;
  for (const int32_t index : classes) names.emplace_back(model_.classes[index]);
  return csv_text(fmt::to_string(fmt::join(names, ";")));
}

void PredictionTable::begin_row() {
  writer_.write(fmt::format("{},{},", csv_text(split_.name(next_)), names_cell(split_.classes_of(next_))));
  ++next_;
}

void PredictionTable::pass_over_until(int64_t example) {
  const size_t cells = model_.classes.size() + (model_.calibration.unknown ? 1 : 0);
  while (next_ < example) {
    begin_row();
    writer_.write(std::string(cells, ',') + '\n');
  }
}

void PredictionTable::add(const ImageScores& scores, int64_t example) {
  if (!all_finite(scores.logits)) return;
  pass_over_until(example);
  begin_row();
  const Task& task = task_named(model_.task);
  std::string cells = names_cell(task.answer(scores.logits, model_.calibration.thresholds));
  if (model_.calibration.unknown) cells += fmt::format(",{}", scores.unknown);
  writer_.write(fmt::format("{},{}\n", cells, fmt::join(task.probabilities(scores.logits), ",")));
}

void PredictionTable::commit() {
  pass_over_until(split_.size());
  writer_.commit();
}

void write_curve_table(const std::string& path, const Evaluation& evaluation) {
  std::string text(kCurveHeadings);
  for (const ClassScore& score : evaluation.classes) {
    const std::string name = csv_text(score.name);
    for (const auto& [threshold, recall, precision, false_positive_rate] : score.curve) {
      text += fmt::format("{},{},{},{},{}\n", name, static_cast<float>(threshold), recall, precision,
                          std::isnan(false_positive_rate) ? "" : fmt::to_string(false_positive_rate));
    }
  }
  write_file(path, text);
}

}  // namespace resnet
