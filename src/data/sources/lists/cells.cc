#include "data/sources/lists/cells.h"

#include <algorithm>

#include "core/error.h"
#include "data/classes.h"
#include "data/sources/layout.h"
#include "data/sources/lists/label_text.h"

namespace resnet {

std::optional<Split> split_named_by(const std::string& cell) {
  if (cell == "UNASSIGNED") return Split::Train;
  return cell.find_first_of("/.") == std::string::npos ? split_in_name(cell) : std::nullopt;
}

std::vector<std::string> labels_in(const CsvRow& row, const Columns& columns, const Table& table) {
  if (columns.own && columns.own->leaves_open(row)) return {};
  if (!columns.are_one_hot) {
    const std::string& cell = cell_at(row, columns.labels[0]);
    if (cell.empty() || is_no_label(cell)) return {};
    return {class_name(cell)};
  }
  std::vector<std::string> labels;
  for (const size_t column : columns.labels) {
    if (truth_of(cell_at(row, column)) != true) continue;
    const std::string name =
        column < table.header.size() ? class_name(table.header[column]) : std::to_string(column + 1);
    if (name != "Unlabeled") labels.push_back(name);  // Roboflow's column for images without a class
  }
  return labels;
}

std::optional<std::vector<std::string>> label_set_in(const CsvRow& row, const Columns& columns,
                                                     const Table& table) {
  if (columns.own && columns.own->leaves_open(row)) return std::nullopt;
  if (columns.are_one_hot) {
    const auto is_open = [&](size_t column) { return !truth_of(cell_at(row, column)).has_value(); };
    if (columns.spell_out_absence && std::ranges::any_of(columns.labels, is_open)) return std::nullopt;
    return labels_in(row, columns, table);
  }
  std::vector<std::string> labels;
  for (const size_t column : columns.labels)
    std::ranges::move(split_labels(cell_at(row, column), columns.separators), std::back_inserter(labels));
  return labels;
}

std::vector<std::string> headings_of_numbers(const Columns& columns, const Table& table) {
  std::vector<std::string> headings;
  for (const size_t column : columns.labels) {
    std::string heading = column < table.header.size() ? class_name(table.header[column]) : "";
    if (heading.empty())
      heading = columns.labels.size() == 1 ? kUnnamedColumn
                                           : fmt::format("{}_{}", kUnnamedColumn, headings.size() + 1);
    if (std::ranges::count(headings, heading) > 0)
      fail("{}: two columns of numbers are '{}'; name each once, under a heading of its own", table.path,
           heading);
    headings.push_back(std::move(heading));
  }
  return headings;
}

std::optional<Split> split_in(const CsvRow& row, const SplitColumn& column) {
  const std::string& cell = cell_at(row, column.column);
  if (!column.if_true_and_false) return split_named_by(cell);
  if (!truth_of(cell) || cell.starts_with('-')) return std::nullopt;
  const auto [if_true, if_false] = *column.if_true_and_false;
  return truth_of(cell) == true ? if_true : if_false;
}

}  // namespace resnet
