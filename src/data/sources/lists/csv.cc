#include "data/sources/lists/csv.h"

#include <csv.h>
#include <fmt/core.h>

#include <algorithm>
#include <new>

#include "io/spreadsheet.h"
#include "io/text.h"

namespace resnet {
namespace {

/// Collects libcsv's cells into rows that know their lines.
class CsvReader {
 public:
  explicit CsvReader(char delimiter) {
    // Unless it is strict, libcsv lets a cell such as `"Best" cats` swallow the rows after it.
    csv_init(&parser_, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL);
    csv_set_delim(&parser_, delimiter);
  }
  ~CsvReader() { csv_free(&parser_); }
  CsvReader(const CsvReader&) = delete;
  CsvReader& operator=(const CsvReader&) = delete;

  std::vector<CsvRow> read(std::string_view text, std::string_view origin) {
    const size_t parsed = csv_parse(&parser_, text.data(), text.size(), on_cell, on_row_end, this);
    if (parsed == text.size() && csv_fini(&parser_, on_cell, on_row_end, this) == 0) return std::move(rows_);
    if (csv_error(&parser_) != CSV_EPARSE) throw std::bad_alloc();
    throw UnreadableText(fmt::format(
        R"({}: line {} has a stray or unclosed quote; remove it, or write the cell like "a ""quoted"" word")",
        origin, line_));
  }

 private:
  static void on_cell(void* bytes, size_t size, void* reader) {
    static_cast<CsvReader*>(reader)->add_cell({static_cast<const char*>(bytes), size});
  }
  static void on_row_end(int character, void* reader) { static_cast<CsvReader*>(reader)->end_row(character); }

  void add_cell(std::string_view cell) {
    row_.cells.emplace_back(without_formula_guard(trim(cell)));
    line_ += std::ranges::count(cell, '\n');
  }

  /// libcsv reports CRLF as the ends of two rows.
  void end_row(int character) {
    const bool completes_crlf = last_row_end_ == '\r' && character == '\n' && row_.cells.empty();
    if (!completes_crlf) ++line_;
    last_row_end_ = character;
    while (!row_.cells.empty() && row_.cells.back().empty()) row_.cells.pop_back();
    if (!row_.cells.empty()) rows_.push_back(std::move(row_));
    row_ = {.line = line_};
  }

  csv_parser parser_ = {};
  int64_t line_ = 1;  ///< where the present cell begins
  int last_row_end_ = 0;
  CsvRow row_ = {.line = 1};
  std::vector<CsvRow> rows_;
};

/// Where the next cell of a trimmed line ends.
size_t end_of_cell(std::string_view line, Delimiter delimiter) {
  if (delimiter == Delimiter::Spaces) return line.find("  ");
  return delimiter == Delimiter::LastSpace ? line.rfind(' ') : line.find(' ');
}

/// Lists that are no CSV, since only spaces divide their cells.
std::vector<CsvRow> parse_spaced(std::string_view text, Delimiter delimiter) {
  std::vector<CsvRow> rows;
  int64_t number = 0;
  for (std::string_view line : split_lines(text)) {
    CsvRow row = {++number};
    for (line = trim(line); !line.empty(); line = trim(line)) {
      const std::string_view cell = line.substr(0, end_of_cell(line, delimiter));
      row.cells.emplace_back(trim(cell));
      line.remove_prefix(cell.size());
    }
    if (!row.cells.empty()) rows.push_back(std::move(row));
  }
  return rows;
}

}  // namespace

std::vector<CsvRow> parse_csv(std::string_view text, Delimiter delimiter, std::string_view origin) {
  switch (delimiter) {
    case Delimiter::Comma: return CsvReader(',').read(text, origin);
    case Delimiter::Semicolon: return CsvReader(';').read(text, origin);
    case Delimiter::Tab: return CsvReader('\t').read(text, origin);
    case Delimiter::Bar: return CsvReader('|').read(text, origin);
    default: return parse_spaced(text, delimiter);
  }
}

}  // namespace resnet
