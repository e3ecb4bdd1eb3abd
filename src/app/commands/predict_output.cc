#include "app/commands/predict_output.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "io/json.h"
#include "io/spreadsheet.h"
#include "io/text.h"

namespace resnet {
namespace {

constexpr std::string_view kFileHeading = "FILE";

// By way of its shortest text, since a float that is widened would show digits that it never had.
OrderedJson float_json(float value) {
  return std::isfinite(value) ? OrderedJson::parse(fmt::format("{}", value)) : OrderedJson();
}

OrderedJson heat_map_json(const SavedHeatMap& map) {
  OrderedJson rows;
  for (int64_t row = 0; row < map.evidence.shape()[0]; ++row) {
    for (const float cell : row_of(map.evidence, row)) rows[row].push_back(float_json(cell));
  }
  return {{"class", map.index}, {"file", map.path}, {"evidence", rows}};
}

}  // namespace

PredictionFormat::PredictionFormat(Kind kind, const CheckpointInfo& model, std::vector<std::string> labels,
                                   int top_k, const std::vector<std::string>& files)
    : kind_(kind),
      several_labels_(task_named(model.task).takes_several_labels()),
      knows_unknown_(model.calibration.unknown.has_value()),
      labels_(std::move(labels)),
      top_k_(std::min(top_k, static_cast<int>(labels_.size()))) {
  file_width_ = kFileHeading.size();
  for (const std::string& file : files) file_width_ = std::max(file_width_, printable(file).size());
}

std::string PredictionFormat::header() const {
  if (kind_ == Kind::Json) return {};
  if (kind_ == Kind::Table && labels_.empty()) return std::string(kFileHeading);
  if (kind_ == Kind::Table) return fmt::format("{:{}}  PROBABILITY  LABEL", kFileHeading, file_width_);
  std::string line = "file";
  for (int rank = 1; rank <= top_k_; ++rank)
    line += fmt::format(",class_{0},label_{0},probability_{0}", rank);
  if (several_labels_) line += ",present";
  if (knows_unknown_) line += ",unknown";
  return line + ",error";
}

std::string PredictionFormat::row(const std::string& file, const Answer& answer,
                                  const std::vector<SavedHeatMap>& heat_maps) const {
  if (kind_ == Kind::Table) return table_row(file, answer);
  return kind_ == Kind::Json ? json_row(file, answer, heat_maps) : csv_row(file, answer);
}

std::string PredictionFormat::table_row(const std::string& file, const Answer& answer) const {
  std::string lines = fmt::format("{:{}}", printable(file), file_width_);
  if (answer.ranked.empty()) return lines + fmt::format("  {:>11}  {}", "error", printable(answer.error));
  if (labels_.empty()) return printable(file);
  const std::string next_line = '\n' + std::string(file_width_, ' ');
  if (answer.unknown.value_or(false))
    lines += fmt::format("  {:>11}  unlike the training images{}", "unknown", next_line);
  for (const RankedClass& ranked : answer.ranked) {
    if (&ranked != &answer.ranked.front()) lines += next_line;
    const char* mark = ranked.present ? "yes  " : "no   ";
    lines += fmt::format("  {:10.1f}%  {}{}", 100 * ranked.probability, several_labels_ ? mark : "",
                         printable(labels_[ranked.index]));
  }
  return lines;
}

std::string PredictionFormat::json_row(const std::string& file, const Answer& answer,
                                       const std::vector<SavedHeatMap>& heat_maps) const {
  if (answer.ranked.empty()) return dump_json({{"file", file}, {"error", answer.error}});
  if (labels_.empty()) return dump_json({{"file", file}});
  OrderedJson classes, labels, probabilities, present;
  for (const RankedClass& ranked : answer.ranked) {
    classes.push_back(ranked.index);
    labels.push_back(labels_[ranked.index]);
    probabilities.push_back(float_json(ranked.probability));
    present.push_back(ranked.present);
  }
  OrderedJson json = {
      {"file", file}, {"classes", classes}, {"labels", labels}, {"probabilities", probabilities}};
  if (several_labels_) json["present"] = present;
  if (answer.unknown) json["unknown"] = *answer.unknown;
  for (const SavedHeatMap& map : heat_maps) json["heatmaps"].push_back(heat_map_json(map));
  return dump_json(json);
}

std::string PredictionFormat::csv_row(const std::string& file, const Answer& answer) const {
  std::string line = csv_text(file);
  const int cells = 3 * top_k_ + (several_labels_ ? 1 : 0) + (knows_unknown_ ? 1 : 0);
  if (answer.ranked.empty()) return line + std::string(cells + 1, ',') + csv_text(answer.error);
  if (labels_.empty()) return line + ',';
  for (const RankedClass& ranked : std::span(answer.ranked).first(top_k_)) {
    line += fmt::format(",{},{},{}", ranked.index, csv_text(labels_[ranked.index]), ranked.probability);
  }
  if (several_labels_) {
    std::vector<std::string_view> present;
    for (const RankedClass& ranked : answer.ranked) {
      if (ranked.present) present.emplace_back(labels_[ranked.index]);
    }
    line += ',' + csv_text(fmt::to_string(fmt::join(present, ";")));
  }
  if (answer.unknown) line += fmt::format(",{}", *answer.unknown);
  return line + ',';
}

}  // namespace resnet
