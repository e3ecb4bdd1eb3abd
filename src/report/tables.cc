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
    : model_(model),
      split_(split),
      task_(task_named(model.task)),
      format_(task_.answer_format(model.classes, /*top_k=*/0)),
      writer_(path) {
  AnswerFormat::Texts headings = format_->detail_headings();
  if (model.calibration.unknown) headings.insert(headings.begin(), kUnknownOutput);
  cells_after_answer_ = headings.size();
  writer_.write(fmt::format("{}{}\n", kFirstHeadings, fmt::join(headings, ",")));
}

void PredictionTable::begin_row() {
  writer_.write(
      fmt::format("{},{},", csv_text(split_.name(next_)), format_->target_cell(split_.targets, next_)));
  ++next_;
}

void PredictionTable::pass_over_until(int64_t example) {
  while (next_ < example) {
    begin_row();
    writer_.write(std::string(cells_after_answer_, ',') + '\n');
  }
}

void PredictionTable::add(const ImageScores& scores, int64_t example) {
  if (!all_finite(scores.logits)) return;
  pass_over_until(example);
  begin_row();
  const Decision decision = {scores.logits,
                             task_.decide(scores.logits, /*top_k=*/0, model_.calibration.thresholds)};
  std::string cells = format_->answer_cell(decision);
  if (model_.calibration.unknown) cells += fmt::format(",{}", scores.unknown);
  writer_.write(fmt::format("{},{}\n", cells, fmt::join(format_->details(decision), ",")));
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
