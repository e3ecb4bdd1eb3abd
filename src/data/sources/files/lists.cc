#include <algorithm>
#include <map>
#include <set>

#include "core/error.h"
#include "core/notice.h"
#include "data/classes.h"
#include "data/sources/files/csv.h"
#include "data/sources/files/listing.h"
#include "data/sources/layout.h"
#include "io/file.h"
#include "io/text.h"

namespace resnet {
namespace {

/// Finds the file that a cell means, though it was written on a system with other slashes, letter case or
/// accents.
class PathFinder {
 public:
  explicit PathFinder(std::vector<std::string> bases) : bases_(std::move(bases)) {}

  std::optional<std::string> find(const std::string& cell) {
    for (const std::string& base : bases_) {
      if (is_file(join_path(base, cell))) return join_path(base, cell);
    }
    for (const std::string& base : bases_) {
      if (auto path = find_loosely(base, with_slashes(cell))) return path;
    }
    return std::nullopt;
  }

  /// Where a file that is missing would be expected.
  std::string expected(const std::string& cell) const { return join_path(bases_[0], with_slashes(cell)); }

  bool is_path(const std::string& cell) { return has_image_extension(cell) || (!cell.empty() && find(cell)); }

 private:
  static std::string with_slashes(std::string cell) {
    std::ranges::replace(cell, '\\', '/');
    return cell;
  }
  static std::string loose_spelling(std::string_view name) { return lower_ascii(normalize_name(name)); }

  std::optional<std::string> find_loosely(const std::string& base, std::string_view rest) {
    std::string path = rest.starts_with('/') ? "/" : base;
    while (!rest.empty()) {
      const std::string_view part = rest.substr(0, rest.find('/'));
      rest.remove_prefix(std::min(rest.size(), part.size() + 1));
      const std::string name = file_info(join_path(path, part)) ? std::string(part) : only_match(path, part);
      if (name.empty() && !part.empty()) return std::nullopt;
      path = join_path(path, name);
    }
    return is_file(path) ? std::optional(path) : std::nullopt;
  }

  /// Empty unless exactly one name in `folder` is spelt like `name`.
  std::string only_match(const std::string& folder, std::string_view name) {
    const auto [entry, is_new] = spellings_.try_emplace(folder);
    if (is_new && is_folder(folder)) {
      for (const std::string& actual : list_folder(folder))
        entry->second.emplace(loose_spelling(actual), actual);
    }
    const std::string wanted = loose_spelling(name);
    return entry->second.count(wanted) == 1 ? entry->second.find(wanted)->second : "";
  }

  std::vector<std::string> bases_;
  std::map<std::string, std::multimap<std::string, std::string>> spellings_;
};

const std::string& cell_at(const CsvRow& row, size_t column) {
  static const std::string kEmpty;
  return column < row.cells.size() ? row.cells[column] : kEmpty;
}

struct ListDialect {
  char delimiter = ',';
  size_t path_column = 0;
};

/// How strongly each column looks like one of images. A row of one cell has no label, and does not count.
std::vector<int64_t> score_path_columns(const std::vector<CsvRow>& rows, PathFinder& finder) {
  constexpr size_t kMaxColumns = 64;
  constexpr int64_t kExistingFileScore = 1000;
  constexpr int64_t kImageNameScore = 1;
  std::vector<int64_t> scores(kMaxColumns);
  for (const CsvRow& row : rows) {
    if (row.cells.size() < 2) continue;
    for (size_t column = 0; column < std::min(row.cells.size(), kMaxColumns); ++column) {
      const std::string& cell = row.cells[column];
      if (finder.is_path(cell)) scores[column] += finder.find(cell) ? kExistingFileScore : kImageNameScore;
    }
  }
  return scores;
}

/// The delimiter and the column under which most of the first rows give an image and something beside it.
ListDialect find_dialect(const std::string& path, std::string_view text, PathFinder& finder) {
  constexpr size_t kSampleBytes = 1 << 14;
  ListDialect best;
  int64_t best_score = 0;
  for (const char delimiter : {',', ';', '\t', '|', ' '}) {
    const std::vector<int64_t> scores =
        score_path_columns(parse_csv(text.substr(0, kSampleBytes), delimiter), finder);
    const size_t column = std::ranges::max_element(scores) - scores.begin();
    if (delimiter == ' ' && column > 0) continue;  // what follows a space may be only the rest of a path
    if (scores[column] <= best_score) continue;
    best = {delimiter, column};
    best_score = scores[column];
  }
  if (best_score == 0)
    fail(
        "{}: no row gives an image and its label; rows must be like `photos/1.jpg,daisy`, with paths "
        "relative to the list",
        path);
  return best;
}

size_t find_label_column(const std::string& path, std::span<const CsvRow> preamble,
                         std::span<const CsvRow> rows, size_t path_column) {
  constexpr std::string_view kHeadings[] = {"label",      "labels",   "class",  "class_name", "classname",
                                            "class name", "category", "target", "synset"};
  for (const std::string_view heading : kHeadings) {
    for (const CsvRow& row : preamble) {
      const auto found = std::ranges::find(row.cells, heading, lower_ascii);
      const size_t column = found - row.cells.begin();
      if (found != row.cells.end() && column != path_column && !cell_at(row, path_column).empty())
        return column;
    }
  }
  std::map<size_t, size_t> filled;
  for (const CsvRow& row : rows) {
    for (size_t column = 0; column < row.cells.size(); ++column) {
      if (column != path_column && !row.cells[column].empty()) ++filled[column];
    }
  }
  const auto is_mostly_empty = [&](const auto& column_and_count) {
    return 2 * column_and_count.second < rows.size();
  };
  if (filled.size() > 1) std::erase_if(filled, is_mostly_empty);
  if (filled.size() != 1)
    fail(
        "{}: cannot tell which column holds the labels; add a header row that calls it `label`, and quote "
        "cells that hold the delimiter",
        path);
  return filled.begin()->first;
}

}  // namespace

Listing read_list(const std::string& path, const std::string& other_base) {
  constexpr std::string_view kZipMagic = "PK\3\4";  // .xlsx and .ods are zip files
  constexpr std::string_view kXlsMagic = "\xD0\xCF\x11\xE0";
  const std::string bytes = read_file(path);
  if (bytes.starts_with(kZipMagic) || bytes.starts_with(kXlsMagic))
    fail("{}: is a spreadsheet or an archive; save the list as CSV", path);
  const std::string text = decode_text(bytes);
  if (trim(text).empty()) fail("{}: is empty; a list needs rows like `photos/1.jpg,daisy`", path);
  PathFinder finder(other_base.empty() ? std::vector{parent_path(path)}
                                       : std::vector{parent_path(path), other_base});
  const auto [delimiter, path_column] = find_dialect(path, text, finder);
  const std::vector<CsvRow> all = parse_csv(text, delimiter);
  const auto first = std::ranges::find_if(all, [&, column = path_column](const CsvRow& row) {
    return row.cells.size() > 1 && finder.is_path(cell_at(row, column));
  });
  const std::span<const CsvRow> preamble(all.begin(), first), rows(first, all.end());
  const size_t label_column = find_label_column(path, preamble, rows, path_column);
  size_t columns = std::max(path_column, label_column) + 1;
  if (!preamble.empty()) columns = std::max(columns, preamble.back().cells.size());

  Listing listing = {.origin = path, .from_list = true};
  const auto refuse = [&](const CsvRow& row, const std::string& cause) {
    listing.problems.push_back(fatal_problem(path, "bad_row", fmt::format("line {}: {}", row.line, cause)));
  };
  for (const CsvRow& row : all) {
    const std::string& cell = cell_at(row, path_column);
    const std::string& label = cell_at(row, label_column);
    const std::optional<std::string> file = cell.empty() ? std::nullopt : finder.find(cell);
    const bool in_preamble = &row < rows.data();
    if (!file && in_preamble) continue;  // titles and headers
    if (!file && !has_image_extension(cell) && cell.find_first_of("/\\") == std::string::npos) {
      notice("{}: passed over line {}, which names no image", path, row.line);
    } else if (label.empty()) {
      refuse(row, fmt::format("'{}' has no label; add one or remove the row", cell));
    } else if (row.cells.size() > columns) {
      refuse(row, fmt::format("it has {} cells instead of {}; quote a cell that holds the delimiter",
                              row.cells.size(), columns));
    } else {
      listing.paths.push_back(file ? *file : finder.expected(cell));
      listing.classes.push_back(class_name(label));
    }
  }
  return listing;
}

}  // namespace resnet
