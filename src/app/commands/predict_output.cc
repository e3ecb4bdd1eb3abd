#include "app/commands/predict_output.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "io/json.h"
#include "io/text.h"

namespace resnet {
namespace {

constexpr std::string_view kFileHeading = "FILE";

/// Quoted. An apostrophe goes before what a spreadsheet would run as a formula.
std::string csv_text(std::string_view bytes) {
  const std::string text = printable(bytes);
  const std::string_view start = trim(text);
  const bool formula =
      std::ranges::any_of(std::initializer_list<std::string_view>{"=", "+", "-", "@", "＝", "＋", "－", "＠"},
                          [&](std::string_view sign) { return start.starts_with(sign); });
  std::string field = formula ? "\"'" : "\"";
  for (char c : text) field.append(c == '"' ? 2 : 1, c);
  return field + '"';
}

}  // namespace

PredictionFormat::PredictionFormat(Kind kind, std::vector<std::string> labels, int top_k,
                                   const std::vector<std::string>& files)
    : kind_(kind), labels_(std::move(labels)), top_k_(std::min(top_k, static_cast<int>(labels_.size()))) {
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
  return line + ",error";
}

std::string PredictionFormat::row(const std::string& file, const Answer& answer) const {
  if (kind_ == Kind::Table) return table_row(file, answer);
  return kind_ == Kind::Json ? json_row(file, answer) : csv_row(file, answer);
}

std::string PredictionFormat::table_row(const std::string& file, const Answer& answer) const {
  std::string lines = fmt::format("{:{}}", printable(file), file_width_);
  if (answer.ranked.empty()) return lines + fmt::format("  {:>11}  {}", "error", printable(answer.error));
  if (labels_.empty()) return printable(file);
  for (const RankedClass& ranked : answer.ranked) {
    if (&ranked != &answer.ranked.front()) lines += '\n' + std::string(file_width_, ' ');
    lines += fmt::format("  {:10.1f}%  {}", 100 * ranked.probability, printable(labels_[ranked.index]));
  }
  return lines;
}

std::string PredictionFormat::json_row(const std::string& file, const Answer& answer) const {
  if (answer.ranked.empty()) return dump_json({{"file", file}, {"error", answer.error}});
  if (labels_.empty()) return dump_json({{"file", file}});
  OrderedJson classes, labels, probabilities;
  for (const RankedClass& ranked : answer.ranked) {
    classes.push_back(ranked.index);
    labels.push_back(labels_[ranked.index]);
    // By way of its shortest text, since a float that is widened would show digits that it never had.
    probabilities.push_back(OrderedJson::parse(fmt::format("{}", ranked.probability)));
  }
  return dump_json(
      {{"file", file}, {"classes", classes}, {"labels", labels}, {"probabilities", probabilities}});
}

std::string PredictionFormat::csv_row(const std::string& file, const Answer& answer) const {
  std::string line = csv_text(file);
  if (answer.ranked.empty()) return line + std::string(3 * top_k_ + 1, ',') + csv_text(answer.error);
  if (labels_.empty()) return line + ',';
  for (const RankedClass& ranked : answer.ranked) {
    line += fmt::format(",{},{},{}", ranked.index, csv_text(labels_[ranked.index]), ranked.probability);
  }
  return line + ',';
}

}  // namespace resnet
