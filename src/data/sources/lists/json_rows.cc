#include "data/sources/lists/json_rows.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "core/error.h"
#include "core/json.h"
#include "io/text.h"

namespace resnet {
namespace {

constexpr int kDeepestNesting = 16;
constexpr size_t kMostColumns = 4096;

/// What lies deeper than any list needs is left out. The result is discarded if the text is no JSON.
Json parse_shallow(std::string_view text) {
  const auto keep = [](int depth, Json::parse_event_t /*event*/, const Json& /*parsed*/) {
    return depth <= kDeepestNesting;
  };
  return Json::parse(text, keep, /*allow_exceptions=*/false);
}

std::string cell_of(const Json& value) {
  if (value.is_string()) return std::string(trim(value.get_ref<const std::string&>()));
  if (value.is_object()) return value.contains("choices") ? cell_of(value.at("choices")) : "";
  if (!value.is_array()) return value.is_null() ? "" : value.dump();
  std::vector<std::string> items;
  for (const Json& item : value) items.push_back(cell_of(item));
  std::erase(items, "");
  return fmt::to_string(fmt::join(items, ";"));
}

/// A task has its image under "data", and its classes in the results of the annotations that were not
/// cancelled.
Json flat_label_studio_task(const Json& task) {
  std::set<std::string> choices;
  for (const Json& annotation : task.at("annotations")) {
    if (!annotation.is_object() || annotation.value("was_cancelled", Json()) == true) continue;
    for (const Json& result : annotation.value("result", Json::array())) {
      if (result.is_object() && result.contains("value")) choices.insert(cell_of(result.at("value")));
    }
  }
  Json flat = task.at("data");
  flat["label"] = choices;
  return flat;
}

class TableBuilder {
 public:
  void add(const Json& record, int64_t line) {
    if (!record.is_object()) return;
    const bool is_task = record.contains("annotations") && record.value("data", Json()).is_object();
    const Json flat = is_task ? flat_label_studio_task(record) : record;
    CsvRow row = {line};
    for (const auto& [key, value] : flat.items()) {
      if (!columns_.contains(key) && columns_.size() == kMostColumns) continue;
      const auto [column, is_new] = columns_.try_emplace(key, columns_.size());
      if (is_new) rows_[0].cells.push_back(key);
      std::string cell = cell_of(value);
      if (cell.empty()) continue;
      row.cells.resize(std::max(row.cells.size(), column->second + 1));
      row.cells[column->second] = std::move(cell);
    }
    if (!row.cells.empty()) rows_.push_back(std::move(row));
  }

  std::vector<CsvRow> take_rows() { return std::move(rows_); }

 private:
  std::map<std::string, size_t> columns_;
  std::vector<CsvRow> rows_ = {CsvRow()};
};

std::vector<CsvRow> rows_of_lines(const std::vector<std::string_view>& lines, const std::string& path) {
  TableBuilder table;
  for (int64_t line = 1; line <= std::ssize(lines); ++line) {
    const std::string_view text = trim(lines[line - 1]);
    if (text.empty()) continue;
    const Json record = parse_shallow(text);
    if (!record.is_object())
      fail("{}: line {} is no JSON object, as the first is; repair or remove it", path, line);
    table.add(record, line);
  }
  return table.take_rows();
}

std::vector<CsvRow> rows_of_document(const Json& document) {
  TableBuilder table;
  int64_t number = 0;  // stands for the line
  for (const auto& [key, value] : document.items())
    table.add(document.is_array() ? value : Json{{"file", key}, {"label", value}}, ++number);
  return table.take_rows();
}

}  // namespace

std::optional<std::vector<CsvRow>> parse_json_rows(std::string_view text, const std::string& path) {
  const std::string_view content = trim(text);
  if (!content.starts_with('{') && !content.starts_with('[')) return std::nullopt;
  const std::string_view first_line = content.substr(0, content.find_first_of("\r\n"));
  const bool has_more_lines = first_line.size() < content.size();
  if ((has_more_lines || path.ends_with(".jsonl")) && parse_shallow(first_line).is_object())
    return rows_of_lines(split_lines(text), path);
  const Json document = parse_shallow(content);
  return document.is_discarded() ? std::nullopt : std::optional(rows_of_document(document));
}

}  // namespace resnet
