#pragma once

#include <string>
#include <vector>

#include "data/sources/lists/csv.h"
#include "data/sources/lists/path_finder.h"

namespace resnet {

/// A list's cells, and which column names its images.
struct Table {
  std::string path;
  std::vector<std::string> header;  ///< empty if it has none
  std::vector<CsvRow> rows;         ///< below the header and any titles
  size_t path_column = 0;
  /// Set if no column names images: the file, the cause and the way out.
  std::string refusal;
  /// Whether it has rows of several cells, or is a spreadsheet.
  bool has_columns = false;
  bool has_boxes = false;  ///< as in `Document`

  /// For people: its heading in quotes, or "column 2".
  std::string column_name(size_t column) const;
  /// The column that a flag names, by its heading or its number from 1.
  std::optional<size_t> find_column(const std::string& name) const;
};

/// Works out the delimiter and the header, and teaches `finder` the list's way of naming files. `path_column`
/// is the flag's value, or empty. Throws UnreadableText for an encoding or a quote that would need a guess.
Table open_table(const std::string& path, const std::string& path_column, PathFinder& finder);

/// Empty past the row's end.
const std::string& cell_at(const CsvRow& row, size_t column);

}  // namespace resnet
