#include "data/sources/lists/csv.h"

#include <csv.h>

#include <algorithm>
#include <new>

#include "io/text.h"

namespace resnet {
namespace {

/// Collects libcsv's cells into rows that know their lines.
///
/// Left to be lenient, libcsv lets a cell such as `"Best" cats` swallow the rows after it. So it is strict
/// here, and a cell that it refuses is read again as plain text.
class CsvReader {
 public:
  CsvReader(std::string_view text, char delimiter) : text_(text), delimiter_(delimiter) { start(CSV_QUOTE); }
  ~CsvReader() { csv_free(&parser_); }
  CsvReader(const CsvReader&) = delete;
  CsvReader& operator=(const CsvReader&) = delete;

  std::vector<CsvRow> read() {
    constexpr unsigned char kNoQuote = 0xFF;  // never part of UTF-8
    while (!parse_rest()) {
      if (csv_error(&parser_) != CSV_EPARSE) throw std::bad_alloc();
      position_ = cell_begin_;
      csv_free(&parser_);
      start(kNoQuote);
    }
    return std::move(rows_);
  }

 private:
  void start(unsigned char quote) {
    csv_init(&parser_, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL);
    csv_set_delim(&parser_, delimiter_);
    csv_set_quote(&parser_, quote);
  }

  /// False if a cell is refused. libcsv does not say where a cell ends, so each piece that it is given stops
  /// where one might.
  bool parse_rest() {
    const std::string cell_ends = {delimiter_, '\r', '\n'};
    while (position_ < text_.size()) {
      const size_t last = std::min(text_.find_first_of(cell_ends, position_), text_.size() - 1);
      const std::string_view piece = text_.substr(position_, last + 1 - position_);
      position_ += piece.size();
      if (csv_parse(&parser_, piece.data(), piece.size(), on_cell, on_row_end, this) != piece.size())
        return false;
    }
    return csv_fini(&parser_, on_cell, on_row_end, this) == 0;
  }

  static void on_cell(void* bytes, size_t size, void* reader) {
    static_cast<CsvReader*>(reader)->add_cell({static_cast<const char*>(bytes), size});
  }
  static void on_row_end(int /*character*/, void* reader) { static_cast<CsvReader*>(reader)->end_row(); }

  void add_cell(std::string_view cell) {
    row_.cells.emplace_back(trim(cell));
    line_ += std::ranges::count(cell, '\n');
    cell_begin_ = position_;
    csv_set_quote(&parser_, CSV_QUOTE);
  }

  void end_row() {
    while (!row_.cells.empty() && row_.cells.back().empty()) row_.cells.pop_back();
    if (!row_.cells.empty()) rows_.push_back(std::move(row_));
    const bool inside_crlf = text_.substr(position_ - 1, 2) == "\r\n";
    if (!inside_crlf) ++line_;
    row_ = {.line = line_};
    cell_begin_ = position_;
  }

  const std::string_view text_;
  const char delimiter_;
  csv_parser parser_ = {};
  size_t position_ = 0;  ///< of the first byte that the parser has not been given
  size_t cell_begin_ = 0;
  int64_t line_ = 1;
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

std::vector<CsvRow> parse_csv(std::string_view text, Delimiter delimiter) {
  switch (delimiter) {
    case Delimiter::Comma: return CsvReader(text, ',').read();
    case Delimiter::Semicolon: return CsvReader(text, ';').read();
    case Delimiter::Tab: return CsvReader(text, '\t').read();
    case Delimiter::Bar: return CsvReader(text, '|').read();
    default: return parse_spaced(text, delimiter);
  }
}

}  // namespace resnet
