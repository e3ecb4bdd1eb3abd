#include "data/sources/files/csv.h"

#include <algorithm>
#include <optional>

#include "io/text.h"

namespace resnet {
namespace {

/// Takes a quoted cell off the front of `text`, if there is one and the cell ends with its closing quote.
std::optional<std::string> take_quoted(std::string_view& text, std::string_view ends) {
  const std::string_view blanks = ends[0] == '\t' ? " " : " \t";
  size_t at = text.find_first_not_of(blanks);
  if (at == std::string_view::npos || text[at] != '"') return std::nullopt;
  std::string cell;
  for (++at;; at += 2) {
    const size_t quote = text.find('"', at);
    if (quote == std::string_view::npos) return std::nullopt;
    cell += text.substr(at, quote - at);
    at = quote;
    if (text.substr(at, 2) != "\"\"") break;
    cell += '"';
  }
  const size_t next = std::min(text.find_first_not_of(blanks, at + 1), text.size());
  if (next < text.size() && ends.find(text[next]) == std::string_view::npos) return std::nullopt;
  text.remove_prefix(next);
  return cell;
}

std::string take_cell(std::string_view& text, std::string_view ends) {
  if (std::optional<std::string> quoted = take_quoted(text, ends)) return *quoted;
  const std::string_view cell = text.substr(0, text.find_first_of(ends));
  text.remove_prefix(cell.size());
  return std::string(cell);
}

std::vector<CsvRow> parse_spaced(std::string_view text) {
  std::vector<CsvRow> rows;
  int64_t number = 0;
  for (std::string_view line : split_lines(text)) {
    ++number;
    line = trim(line);
    if (line.empty()) continue;
    const size_t space = line.rfind(' ');
    rows.push_back({number, {std::string(trim(line.substr(0, space)))}});
    if (space != std::string_view::npos) rows.back().cells.emplace_back(line.substr(space + 1));
  }
  return rows;
}

}  // namespace

std::vector<CsvRow> parse_csv(std::string_view text, char delimiter) {
  if (delimiter == ' ') return parse_spaced(text);
  const std::string ends = {delimiter, '\r', '\n'};
  std::vector<CsvRow> rows;
  for (int64_t line = 1; !text.empty(); ++line) {
    CsvRow row = {line};
    for (bool more = true; more;) {
      const std::string cell = take_cell(text, ends);
      line += std::ranges::count(cell, '\n');
      row.cells.emplace_back(trim(cell));
      more = text.starts_with(delimiter);
      text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(text.size(), 1));
    }
    while (!row.cells.empty() && row.cells.back().empty()) row.cells.pop_back();
    if (!row.cells.empty()) rows.push_back(std::move(row));
  }
  return rows;
}

}  // namespace resnet
