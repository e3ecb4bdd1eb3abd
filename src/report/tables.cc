#include "report/tables.h"

#include <fmt/format.h>

#include <cmath>

#include "core/error.h"
#include "io/spreadsheet.h"

namespace resnet {
namespace {

constexpr std::string_view kFirstHeadings = "file,label,answer,";
constexpr std::string_view kCurveHeadings = "class,threshold,recall,precision,false_positive_rate\n";

bool holds_predictions(const FileReader& file) {
  return first_bytes(file, kFirstHeadings.size()) == kFirstHeadings;
}
bool holds_curves(const FileReader& file) {
  return first_bytes(file, kCurveHeadings.size()) == kCurveHeadings;
}

}  // namespace

const OutputKind kPredictionTable = {"a table of predictions", holds_predictions};
const OutputKind kCurveTable = {"a table of curves", holds_curves};

PredictionTable::PredictionTable(const std::string& path, const CheckpointInfo& model, const DataSplit& split)
    : model_(model),
      split_(split),
      task_(task_named(model.task)),
      format_(task_.answer_format(model, model.classes, /*top_k=*/0)),
      writer_(path, kPredictionTable) {
  AnswerFormat::Texts headings = format_->detail_headings();
  if (model.calibration.unknown) headings.insert(headings.begin(), {kUnknownOutput, kFamiliarityOutput});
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
  if (model_.calibration.unknown)
    cells += fmt::format(",{},{}", scores.familiarity.is_unknown, scores.familiarity.score);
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
  write_output(path, kCurveTable, text);
}

}  // namespace resnet
