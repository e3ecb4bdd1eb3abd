#include "data/sources/lists/table.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "data/sources/layout.h"
#include "data/sources/lists/documents.h"
#include "data/sources/lists/label_text.h"
#include "io/file.h"
#include "io/text.h"

namespace resnet {
namespace {

using Rows = std::vector<CsvRow>;

constexpr size_t kSampleBytes = 1 << 14;
constexpr size_t kSampleRows = 300;
constexpr size_t kMostColumnsTried = 64;

std::vector<std::string> cells_of(std::span<const CsvRow> rows, size_t column) {
  std::vector<std::string> cells;
  for (const CsvRow& row : rows.first(std::min(rows.size(), kSampleRows))) {
    if (!cell_at(row, column).empty()) cells.push_back(row.cells[column]);
  }
  return cells;
}

size_t width_of(const Rows& rows) {
  size_t width = 0;
  for (const CsvRow& row : rows) width = std::max(width, row.cells.size());
  return width;
}

bool is_heading_of_images(const std::string& heading) {
  const std::string plain = letters_of(heading);
  return std::ranges::any_of(
      std::initializer_list<std::string_view>{"image", "img", "file", "path", "photo", "name"},
      [&](std::string_view word) { return plain.find(word) != std::string::npos; });
}

/// One way to cut a file into cells, tried on its first rows.
struct Reading {
  Delimiter delimiter;
  Rows sample;
};

struct Choice {
  const Reading* reading = nullptr;
  size_t column = 0;
  int64_t files = 0;
  /// Another column of that reading names as many.
  std::optional<size_t> equal_column;
};

/// The columns of a reading that may name the images: the flag's, or else all.
std::vector<size_t> columns_to_try(const Reading& reading, const std::string& flag) {
  std::vector<size_t> columns;
  if (flag.empty()) {
    // What follows a single space may be only the rest of a path.
    const size_t tried = reading.delimiter == Delimiter::LastSpace ? 1 : kMostColumnsTried;
    for (size_t column = 0; column < std::min(width_of(reading.sample), tried); ++column)
      columns.push_back(column);
    return columns;
  }
  for (const CsvRow& row : reading.sample) {
    if (const std::optional<size_t> column = Table{.header = row.cells}.find_column(flag)) return {*column};
  }
  return {};
}

using CountFiles = int64_t (PathFinder::*)(const std::vector<std::string>&);

/// The column that names the most files, and among equals the first.
Choice best_column(std::span<const Reading> readings, const std::string& flag, PathFinder& finder,
                   CountFiles count) {
  Choice best;
  for (const Reading& reading : readings) {
    for (const size_t column : columns_to_try(reading, flag)) {
      const int64_t files = (finder.*count)(cells_of(reading.sample, column));
      if (files > best.files) {
        best = {&reading, column, files};
      } else if (files == best.files && best.reading == &reading) {
        best.equal_column = column;
      }
    }
  }
  return best;
}

/// Where ids and a running number both fit the files, only the header can tell them apart.
void settle_equal_columns(Choice& choice, const std::string& path) {
  if (!choice.equal_column) return;
  const Rows& sample = choice.reading->sample;
  const auto evidence = [&](size_t column) {
    const std::vector<std::string> cells = cells_of(sample, column);
    const std::string& heading = cell_at(sample[0], column);
    return std::tuple(has_image_extension(cells.back()), is_heading_of_images(heading),
                      letters_of(heading).ends_with("id"));
  };
  const size_t other = *choice.equal_column;
  const bool are_names = std::get<0>(evidence(other));
  if (evidence(other) == evidence(choice.column) && !are_names &&
      cells_of(sample, other) != cells_of(sample, choice.column)) {
    fail("{}: columns {} and {} could both name the images; choose one with --path_column", path,
         choice.column + 1, other + 1);
  }
  if (evidence(other) > evidence(choice.column)) choice.column = other;
}

std::optional<Choice> choose_path_column(std::span<const Reading> readings, const std::string& flag,
                                         PathFinder& finder, const std::string& path) {
  const Choice as_paths = best_column(readings, flag, finder, &PathFinder::count_paths);
  if (as_paths.files > 0) return as_paths;
  Choice by_search = best_column(readings, flag, finder, &PathFinder::count_found_by_search);
  if (by_search.files == 0) return std::nullopt;
  // Any table of small numbers has a few that are also names of files.
  const std::vector<std::string> cells = cells_of(by_search.reading->sample, by_search.column);
  const bool are_names = has_image_extension(cells.back());
  if (!are_names && 2 * by_search.files < std::ssize(cells)) return std::nullopt;
  settle_equal_columns(by_search, path);
  return by_search;
}

std::string why_no_images(const std::string& path, const std::vector<Reading>& readings,
                          const std::string& flag) {
  constexpr int64_t kFewestPixels = 200;
  for (const Reading& reading : readings) {
    if (!reading.sample.empty() && count_numbers(reading.sample.back().cells) >= kFewestPixels) {
      return fmt::format(
          "{}: its rows hold pixels, and not the names of images; save each row as "
          "SPLIT/CLASS/NUMBER.png, as docs/data.md shows under \"Other formats\"",
          path);
    }
    for (const size_t column : columns_to_try(reading, flag)) {
      const std::vector<std::string> cells = cells_of(reading.sample, column);
      if (cells.empty()) continue;
      // Any cell of the column that the flag names is meant as an image, but the first may be its heading.
      const auto name = flag.empty() ? std::ranges::find_if(cells, has_image_extension) : cells.end() - 1;
      if (name == cells.end()) continue;
      return fmt::format(
          "{}: the images that it names, such as '{}', are not found; paths are relative to the list, "
          "unless --image_dir names their folder",
          path, *name);
    }
  }
  if (!flag.empty()) return fmt::format("{}: has no column '{}'; check --path_column", path, flag);
  return fmt::format(
      "{}: no row gives an image and its label; rows must be like `photos/1.jpg,daisy`, with paths "
      "relative to the list, or to --image_dir",
      path);
}

/// Takes the titles and the header off the top of the rows.
void split_off_header(Table& table, PathFinder& finder) {
  Rows& rows = table.rows;
  const auto names_image = [&](const CsvRow& row) {
    const std::string& cell = cell_at(row, table.path_column);
    return finder.names_a_file(cell) || (has_image_extension(cell) && row.cells.size() > 1);
  };
  const auto first = std::ranges::find_if(rows, names_image);
  if (first == rows.begin() || first == rows.end()) return;
  // Titles are narrower than the header, and what lies between it and the first image is data.
  const auto rank = [&](const CsvRow& row) {
    return std::pair(std::min(row.cells.size(), first->cells.size()),
                     is_heading_of_images(cell_at(row, table.path_column)));
  };
  const auto header = std::ranges::max_element(rows.begin(), first, {}, rank);
  if (header->cells.size() > 1 || first->cells.size() == 1) table.header = header->cells;
  rows.erase(rows.begin(), table.header.empty() ? first : header + 1);
}

/// Where single spaces divide a path from its label, the label may have some too.
void join_words_of_labels(Table& table, Delimiter delimiter, PathFinder& finder) {
  const auto ends_in_other_column = [](const CsvRow& row) {
    return parse_integer(row.cells.back()) || split_in_name(row.cells.back());
  };
  const auto is_of_other_width = [&](const CsvRow& row) {
    return row.cells.size() > 1 && row.cells.size() != table.rows[0].cells.size();
  };
  if (delimiter < Delimiter::LastSpace || table.path_column > 0 || table.header.size() > 2) return;
  if (delimiter == Delimiter::EverySpace && std::ranges::none_of(table.rows, is_of_other_width)) return;
  if (delimiter == Delimiter::EverySpace && std::ranges::all_of(table.rows, ends_in_other_column))
    fail("{}: its rows have different numbers of words; put commas between the cells, since they hold spaces",
         table.path);
  for (CsvRow& row : table.rows) {
    if (row.cells.size() <= 2 &&
        (row.cells[0].find(' ') == std::string::npos || finder.names_a_file(row.cells[0])))
      continue;
    const std::string line = fmt::to_string(fmt::join(row.cells, " "));
    const std::string file = line.substr(0, line.find(' '));
    if (finder.names_a_file(file)) row.cells = {file, line.substr(file.size() + 1)};
  }
}

/// Whole rows, of about `kSampleBytes` in all.
std::string_view first_rows(std::string_view text) {
  bool in_quotes = false;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"') in_quotes = !in_quotes;
    const bool ends_row = !in_quotes && (text[at] == '\r' || text[at] == '\n');
    if (ends_row && at >= kSampleBytes) return text.substr(0, at);
  }
  return text;
}

/// A list with a stray quote must still be known for a list, so that it is refused rather than passed over.
Rows sample_rows(std::string text, Delimiter delimiter) {
  try {
    return parse_csv(text, delimiter, "");
  } catch (const UnreadableText&) {
    std::erase(text, '"');
    return parse_csv(text, delimiter, "");
  }
}

std::vector<Reading> readings_of(std::string_view text) {
  const std::string sample(first_rows(text));
  std::vector<Reading> readings, single_column;
  for (const Delimiter delimiter : kDelimiters) {
    Reading reading = {delimiter, sample_rows(sample, delimiter)};
    const auto has_cells = [](const CsvRow& row) { return row.cells.size() > 1; };
    if (std::ranges::any_of(reading.sample, has_cells)) {
      readings.push_back(std::move(reading));
    } else if (single_column.empty()) {
      single_column.push_back(std::move(reading));
    }
  }
  // Last, so that it wins only if whole lines are paths.
  readings.insert(readings.end(), single_column.begin(), single_column.end());
  return readings;
}

}  // namespace

const std::string& cell_at(const CsvRow& row, size_t column) {
  static const std::string kEmpty;
  return column < row.cells.size() ? row.cells[column] : kEmpty;
}

std::string Table::column_name(size_t column) const {
  if (column < header.size() && !header[column].empty()) return fmt::format("'{}'", header[column]);
  return fmt::format("column {}", column + 1);
}

std::optional<size_t> Table::find_column(const std::string& name) const {
  auto found = std::ranges::find(header, normalize_name(name), normalize_name);
  if (found == header.end()) found = std::ranges::find(header, lower_ascii(name), lower_ascii);
  const std::optional<int64_t> number = parse_integer(name);
  if (number && *number >= 1) return *number - 1;
  return found != header.end() ? std::optional<size_t>(found - header.begin()) : std::nullopt;
}

Table open_table(const std::string& path, const std::string& path_column, PathFinder& finder) {
  std::string text;
  std::optional<Document> document = read_document(path, text);
  Table table = {.path = path, .has_boxes = document && document->has_boxes};
  if (!document && trim(text).empty()) {
    table.refusal = fmt::format("{}: is empty; a list needs rows like `photos/1.jpg,daisy`", path);
    return table;
  }
  std::vector<Reading> readings = document ? std::vector<Reading>() : readings_of(text);
  table.has_columns =
      extension_of(path) == "xlsx" ||
      (!readings.empty() && readings[0].delimiter < Delimiter::Spaces && width_of(readings[0].sample) > 1);
  for (Rows& sheet : document ? std::span(document->sheets) : std::span<Rows>())
    readings.push_back({Delimiter::Comma, std::move(sheet)});
  const std::optional<Choice> choice = choose_path_column(readings, path_column, finder, path);
  if (!choice) {
    table.refusal = why_no_images(path, readings, path_column);
    return table;
  }
  const auto names_images = [&](const Reading& sheet) {
    return choose_path_column({&sheet, 1}, path_column, finder, path).has_value();
  };
  if (document && readings.size() > 1 && std::ranges::count_if(readings, names_images) > 1)
    fail(
        "{}: several of its sheets name images; save each as CSV, or put their rows in one with a column "
        "'split'",
        path);
  table.has_columns = true;
  table.path_column = choice->column;
  table.rows = document ? std::move(readings[choice->reading - readings.data()].sample)
                        : parse_csv(text, choice->reading->delimiter, path);
  finder.learn(cells_of(table.rows, table.path_column));
  split_off_header(table, finder);
  join_words_of_labels(table, choice->reading->delimiter, finder);
  return table;
}

}  // namespace resnet
