#include "app/commands/predict_output.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "io/json.h"
#include "io/spreadsheet.h"
#include "io/text.h"

namespace resnet {
namespace {

constexpr std::string_view kFileHeading = "FILE";

OrderedJson heat_map_json(const SavedHeatMap& map) {
  OrderedJson rows;
  for (int64_t row = 0; row < map.evidence.shape()[0]; ++row) {
    for (const float cell : row_of(map.evidence, row)) rows[row].push_back(shortest_double(cell));
  }
  return {{"class", map.index}, {"file", map.path}, {"evidence", rows}};
}

std::string csv_line(std::string file, const AnswerFormat::Texts& cells, const std::string& error) {
  for (const std::string& cell : cells) file += ',' + cell;
  return file + ',' + error;
}

}  // namespace

PredictionFormat::PredictionFormat(Kind kind, const CheckpointInfo& model, std::vector<std::string> labels,
                                   int top_k, const std::vector<std::string>& files)
    : kind_(kind),
      knows_unknown_(model.calibration.unknown.has_value()),
      labels_(std::move(labels)),
      format_(task_named(model.task).answer_format(model, labels_, top_k)),
      csv_headings_(format_->csv_headings()) {
  if (knows_unknown_) csv_headings_.insert(csv_headings_.end(), {kUnknownOutput, kFamiliarityOutput});
  file_width_ = kFileHeading.size();
  for (const std::string& file : files) file_width_ = std::max(file_width_, printable(file).size());
}

std::string PredictionFormat::header() const {
  if (kind_ == Kind::Json) return {};
  if (kind_ == Kind::Table && labels_.empty()) return std::string(kFileHeading);
  if (kind_ == Kind::Table)
    return fmt::format("{:{}}  {}", kFileHeading, file_width_, format_->table_heading());
  return csv_line("file", csv_headings_, "error");
}

std::string PredictionFormat::row(const std::string& file, const Answer& answer,
                                  const std::vector<SavedHeatMap>& heat_maps) const {
  if (kind_ == Kind::Table) return table_row(file, answer);
  return kind_ == Kind::Json ? json_row(file, answer, heat_maps) : csv_row(file, answer);
}

std::string PredictionFormat::table_row(const std::string& file, const Answer& answer) const {
  const std::string start = fmt::format("{:{}}  ", printable(file), file_width_);
  if (!answer.error.empty()) return start + fmt::format("{:>11}  {}", "error", printable(answer.error));
  if (labels_.empty()) return printable(file);
  AnswerFormat::Texts lines;
  if (answer.is_unknown())
    lines.push_back(fmt::format("{:>11}  unlike the training images (familiarity {:.3f})", "unknown",
                                answer.familiarity.value().score));
  for (const std::string& line : format_->table_lines(answer)) lines.push_back(printable(line));
  const std::string next_line = '\n' + std::string(file_width_ + 2, ' ');
  return start + fmt::to_string(fmt::join(lines, next_line));
}

std::string PredictionFormat::json_row(const std::string& file, const Answer& answer,
                                       const std::vector<SavedHeatMap>& heat_maps) const {
  if (!answer.error.empty()) return dump_json({{"file", file}, {"error", answer.error}});
  OrderedJson json = {{"file", file}};
  if (!labels_.empty()) format_->add_fields(json, answer);
  if (answer.familiarity) add_familiarity(json, *answer.familiarity);
  for (const SavedHeatMap& map : heat_maps) json["heatmaps"].push_back(heat_map_json(map));
  return dump_json(json);
}

std::string PredictionFormat::csv_row(const std::string& file, const Answer& answer) const {
  if (!answer.error.empty())
    return csv_line(csv_text(file), AnswerFormat::Texts(csv_headings_.size()), csv_text(answer.error));
  AnswerFormat::Texts cells = format_->csv_cells(answer);
  if (const std::optional<Familiarity>& familiarity = answer.familiarity)
    cells.insert(cells.end(), {fmt::to_string(familiarity->is_unknown), fmt::to_string(familiarity->score)});
  return csv_line(csv_text(file), cells, "");
}

}  // namespace resnet
