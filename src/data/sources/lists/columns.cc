#include "data/sources/lists/columns.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <unordered_map>

#include "data/classes.h"
#include "data/sources/layout.h"
#include "data/sources/lists/cells.h"
#include "data/sources/lists/label_text.h"
#include "io/file.h"
#include "io/text.h"

namespace resnet {
namespace {

using ColumnList = std::vector<size_t>;

/// The first of these that a list has holds its labels, whatever else it has.
constexpr std::string_view kLabelHeadings[] = {"label",    "labels", "class", "classname",
                                               "category", "target", "synset"};
/// One of these does if the list has no other, or the others say the same.
constexpr std::string_view kLikelyLabelHeadings =
    "classid classindex classidx classlabel labelid labelname categoryid categoryname choice breed species "
    "diagnosis dx tag tags groundtruth classificationannotation classificationannotations";
constexpr std::string_view kBoxHeadings = "x y w h xmin ymin xmax ymax width height left top right bottom";
/// The first that a list has is taken, so the widest groups come first.
constexpr std::string_view kGroupHeadings[] = {
    "patientid", "patient",    "subjectid", "participantid", "personid",  "caseid",  "studyid",
    "lesionid",  "specimenid", "slideid",   "itemid",        "productid", "videoid", "groupid"};

struct FlagHeadings {
  std::string_view headings;
  Split if_true, if_false;
};
constexpr FlagHeadings kFlagHeadings[] = {
    {"isvalid isval isvalidation", Split::Validation, Split::Train},
    {"istrain istraining istrainingimage", Split::Train, Split::Validation},
    {"istest", Split::Test, Split::Train}};

/// Examines the columns beside the one of images.
class ColumnFinder {
 public:
  ColumnFinder(const Table& table, const DataOptions& options) : table_(table), options_(options) {
    std::vector<size_t> filled(table.header.size());
    for (const CsvRow& row : table.rows) {
      // A total or a note below the rows says nothing about the columns.
      if (cell_at(row, table.path_column).empty()) continue;
      filled.resize(std::max(filled.size(), row.cells.size()));
      for (size_t column = 0; column < row.cells.size(); ++column)
        filled[column] += !row.cells[column].empty();
    }
    width_ = filled.size();
    for (size_t column = 0; column < width_; ++column) {
      if (column == table.path_column || filled[column] == 0) continue;
      others_.push_back(column);
      if (2 * filled[column] >= table.rows.size()) mostly_filled_.push_back(column);
    }
  }

  Columns find(std::span<const std::string> model_columns) {
    const bool is_named = is_given(options_.config.label_column);
    const bool is_known = take_own_columns() || (!is_named && take_columns_of_model(model_columns));
    if (!is_known) is_named ? take_named_labels() : take_by_heading();
    if (found_.refusal.empty()) find_split();
    if (found_.refusal.empty() && found_.labels.empty()) take_by_content();
    const bool reads_sets = found_.refusal.empty() && options_.reads_class_sets();
    if (found_.are_one_hot) review_marks();
    if (reads_sets && !found_.are_one_hot && !found_.own) settle_separators();
    find_group();
    refuse_boxes();
    found_.count = allowed_cells();
    found_.are_harmless =
        !others_.empty() && std::ranges::all_of(others_, [&](size_t column) { return is_harmless(column); });
    return found_;
  }

 private:
  size_t allowed_cells() const {
    size_t count = std::max(table_.header.size(), table_.path_column + 1);
    for (const size_t column : found_.labels) count = std::max(count, column + 1);
    // Without a header, a cell too many shows only against the other rows.
    if (table_.header.empty() && !mostly_filled_.empty()) count = std::max(count, mostly_filled_.back() + 1);
    return count;
  }

  std::string heading(size_t column) const {
    return column < table_.header.size() ? letters_of(table_.header[column]) : "";
  }

  template <class Test>
  bool all_cells(size_t column, const Test& test) const {
    return std::ranges::all_of(table_.rows, [&](const CsvRow& row) {
      return cell_at(row, column).empty() || !is_data(row) || test(row.cells[column]);
    });
  }

  /// A total, a note or a repeated header is not.
  bool is_data(const CsvRow& row) const {
    const std::string& cell = cell_at(row, table_.path_column);
    if (cell.empty() || row.cells == table_.header || lower_ascii(cell).starts_with("total")) return false;
    const CsvRow& middle_row = table_.rows[table_.rows.size() / 2];
    const bool paths_have_extensions = has_image_extension(cell_at(middle_row, table_.path_column));
    return !paths_have_extensions || has_image_extension(cell);
  }

  /// Whether two columns sort the rows into the same groups, as a class's number and its name do.
  bool say_the_same(size_t a, size_t b) const {
    std::unordered_map<std::string_view, std::string_view> forward, backward;
    return std::ranges::all_of(table_.rows, [&](const CsvRow& row) {
      const std::string_view x = cell_at(row, a), y = cell_at(row, b);
      return forward.try_emplace(x, y).first->second == y && backward.try_emplace(y, x).first->second == x;
    });
  }

  /// The one that has names rather than numbers, if all say the same.
  std::optional<size_t> one_of(const ColumnList& columns) const {
    // Measurements never repeat, so any two columns of them would seem to agree.
    if (columns.empty() || (columns.size() > 1 && options_.reads_numbers())) return std::nullopt;
    const auto same_as_first = [&](size_t column) {
      return column == columns[0] || say_the_same(columns[0], column);
    };
    if (!std::ranges::all_of(columns, same_as_first)) return std::nullopt;
    const auto has_names = [&](size_t column) {
      return !all_cells(column, [](const std::string& cell) { return whole_number(cell).has_value(); });
    };
    const auto named = std::ranges::find_if(columns, has_names);
    return named != columns.end() ? *named : columns[0];
  }

  bool is_constant(size_t column) const {
    const std::string& first = cell_at(table_.rows[0], column);
    return all_cells(column, [&](const std::string& cell) { return cell == first; });
  }

  /// An id or a running number, which no two rows share.
  bool is_identifier(size_t column) const {
    std::set<std::string_view> seen;
    const std::string name = heading(column);
    const bool may_be_id =
        name.empty() || name.ends_with("id") || name == "index" || name.starts_with("unnamed");
    return may_be_id && all_cells(column, [&](const std::string& cell) {
             return seen.insert(cell).second && (!name.empty() || whole_number(cell));
           });
  }

  bool is_harmless(size_t column) const {
    if (table_.header.empty())
      return holds_box(table_.rows[0].cells) && count_numbers({cell_at(table_.rows[0], column)}) > 0;
    return column < table_.header.size() && is_harmless_heading(table_.header[column]);
  }

  bool is_binary(size_t column) const {
    return all_cells(column, [](const std::string& cell) { return truth_of(cell) || is_no_label(cell); });
  }

  std::string shown(const ColumnList& columns) const {
    constexpr size_t kMostShown = 12;
    std::vector<std::string> names;
    for (const size_t column : std::span(columns).first(std::min(columns.size(), kMostShown)))
      names.push_back(
          fmt::format("{} (such as '{}')", table_.column_name(column), cell_at(table_.rows[0], column)));
    return fmt::to_string(fmt::join(names, ", "));
  }

  void ask(const std::string& question) {
    found_.are_ambiguous = true;
    found_.refusal = fmt::format("{}: {}", table_.path, question);
  }

  std::optional<size_t> named_column(const std::string& name, const char* flag) {
    const std::optional<size_t> column = table_.find_column(name);
    if (column && *column < width_ && column != table_.path_column) return column;
    // Such as the list of a test split that comes without its labels.
    found_.are_ambiguous = !others_.empty();
    found_.refusal =
        fmt::format("{}: has no column '{}' beside its images; give --{} one of: {}", table_.path, name, flag,
                    others_.empty() ? "none, as it has no other" : shown(others_));
    return std::nullopt;
  }

  void take_named_labels() {
    const std::string flag = options_.config.label_column.value_or("");
    std::vector<CsvRow> listed;
    if (!table_.find_column(flag)) listed = parse_csv(flag, Delimiter::Comma, "--label_column");
    for (const std::string& name : listed.empty() ? std::vector{flag} : listed[0].cells) {
      if (const std::optional<size_t> column = named_column(name, "label_column"))
        found_.labels.push_back(*column);
    }
    found_.has_label_heading = true;
    if (!found_.refusal.empty() || found_.labels.size() == 1 || options_.reads_numbers()) return;
    found_.are_one_hot = std::ranges::all_of(found_.labels, [&](size_t column) { return is_binary(column); });
    const auto has_names_only = [&](size_t column) {
      return all_cells(column,
                       [](const std::string& cell) { return !truth_of(cell) && !whole_number(cell); });
    };
    if (found_.are_one_hot ||
        (options_.reads_class_sets() && std::ranges::all_of(found_.labels, has_names_only)))
      return;
    ask("--label_column names several columns, so each must hold only 0 and 1");
  }

  /// Beside 1 alone, -1 means no. Beside 0 or a blank it may mean "uncertain".
  void review_marks() {
    bool has_minus = false, has_other_no = false;
    for (const CsvRow& row : table_.rows) {
      if (!is_data(row)) continue;
      for (const size_t column : found_.labels) {
        const std::optional<bool> truth = truth_of(cell_at(row, column));
        found_.spell_out_absence |= truth == false;
        if (truth != true) (cell_at(row, column).starts_with('-') ? has_minus : has_other_no) = true;
      }
    }
    if (has_minus && has_other_no)
      ask("it has '-1' among its other marks, which may mean absent or uncertain; write 0, or empty such "
          "cells to leave their rows out");
  }

  /// A patient's age is the same in all their images too, and they must still stay together.
  bool is_label_again(size_t column) const {
    return found_.labels.size() == 1 && !options_.reads_numbers() && say_the_same(column, found_.labels[0]);
  }

  void find_group() {
    const std::string flag = options_.config.group_column.value_or("");
    if (!flag.empty() && flag != "none" && found_.refusal.empty())
      found_.group = named_column(flag, "group_column");
    if (!flag.empty()) return;
    for (const std::string_view wanted : kGroupHeadings) {
      const auto column = std::ranges::find(others_, wanted, [&](size_t other) { return heading(other); });
      if (column == others_.end() || is_label_again(*column)) continue;
      found_.group = *column;
      return;
    }
  }

  /// One box beside each image's label changes nothing.
  void refuse_boxes() {
    const auto is_of_box = [&](size_t column) { return is_among(heading(column), kBoxHeadings); };
    const bool has_box = table_.header.empty() ? holds_box(table_.rows[0].cells)
                                               : std::ranges::count_if(others_, is_of_box) >= 4;
    std::set<std::string_view> images;
    const auto comes_again = [&](const CsvRow& row) {
      return is_data(row) && !images.insert(cell_at(row, table_.path_column)).second;
    };
    if (table_.has_boxes || (has_box && std::ranges::any_of(table_.rows, comes_again)))
      ask(std::string("it gives ").append(kAboutBoxes));
  }

  /// Whether an image has two rows with different labels.
  bool labels_an_image_twice() const {
    std::unordered_map<std::string_view, std::string_view> first_labels;
    return std::ranges::any_of(table_.rows, [&](const CsvRow& row) {
      if (!is_data(row)) return false;
      const std::string_view label = cell_at(row, found_.labels[0]);
      const auto first = first_labels.try_emplace(cell_at(row, table_.path_column), label).first;
      return first->second != label;
    });
  }

  void settle_separators() {
    const std::string flag = options_.config.label_separator.value_or("");
    if (!flag.empty()) {
      if (flag != "none") found_.separators = flag == "space" ? " " : flag;
      return;
    }
    std::set<std::string> cells;
    for (const CsvRow& row : table_.rows) {
      if (!is_data(row)) continue;
      for (const size_t column : found_.labels) cells.insert(cell_at(row, column));
    }
    const std::optional<std::string> separators = find_separators(cells);
    found_.separators = separators.value_or("");
    bool spaces_are_ambiguous = !separators;
    // A list that gives an image several rows or columns has no need of spaces between labels.
    if (found_.labels.size() > 1 || labels_an_image_twice()) spaces_are_ambiguous = separators == " ";
    if (spaces_are_ambiguous) {
      ask(
          fmt::format("cannot tell whether the spaces in {} separate labels; pass --label_separator space or "
                      "--label_separator none",
                      table_.column_name(found_.labels[0])));
    }
  }

  // Predictions that only lie among the data must not pass for its labels.
  bool take_own_columns() {
    const bool is_named = table_.path == options_.config.train_csv || table_.path == options_.data_dir;
    found_.own = columns_of_sheet(table_);
    if (!found_.own && is_named) found_.own = columns_of_predictions(table_);
    const std::string named = options_.config.label_column.value_or("");
    if (found_.own && !named.empty() && table_.find_column(named) != found_.own->labels) found_.own.reset();
    if (!found_.own) return false;
    found_.labels = {found_.own->labels};
    found_.has_label_heading = true;
    if (options_.reads_class_sets()) found_.separators = ";";
    std::erase_if(others_, [&](size_t column) {
      return is_among(heading(column), "guess label labelstatus present error");
    });
    return true;
  }

  bool take_columns_of_model(std::span<const std::string> names) {
    ColumnList columns;
    for (const std::string& name : names) {
      const auto heading = std::ranges::find(table_.header, name, class_name);
      if (heading == table_.header.end()) return false;
      columns.push_back(heading - table_.header.begin());
    }
    found_.labels = columns;
    found_.has_label_heading = !columns.empty();
    return !columns.empty();
  }

  void take_by_heading() {
    for (const std::string_view wanted : kLabelHeadings) {
      const auto column = std::ranges::find(others_, wanted, [&](size_t other) { return heading(other); });
      if (column == others_.end() || is_one_of_several(*column)) continue;
      found_.labels = {*column};
      found_.has_label_heading = true;
      return;
    }
    ColumnList likely = others_;
    std::erase_if(likely, [&](size_t column) { return !is_among(heading(column), kLikelyLabelHeadings); });
    if (const std::optional<size_t> column = one_of(likely)) {
      found_.labels = {*column};
      found_.has_label_heading = true;
    }
  }

  /// "class_1" is no heading of labels if there is a "class_2".
  bool is_one_of_several(size_t column) const {
    const auto same_heading = [&](size_t other) { return heading(other) == heading(column); };
    return table_.header[column].find_first_of("0123456789") != std::string::npos &&
           std::ranges::count_if(others_, same_heading) > 1;
  }

  /// As it would be read, whatever its cells hold.
  SplitColumn as_split_column(size_t column) const {
    for (const auto& [headings, if_true, if_false] : kFlagHeadings) {
      if (is_among(heading(column), headings)) return {column, std::pair(if_true, if_false)};
    }
    return {column};
  }

  /// A column that is meant for splits stays so, though some of its cells are spoilt.
  bool gives_splits(size_t column) const {
    constexpr size_t kRowsSampled = 1000;
    if (heading(column) == "split" || as_split_column(column).if_true_and_false) return true;
    int64_t filled = 0, named = 0;
    for (size_t row = 0; row < table_.rows.size(); row += 1 + table_.rows.size() / kRowsSampled) {
      filled += !cell_at(table_.rows[row], column).empty();
      named += split_named_by(cell_at(table_.rows[row], column)).has_value();
    }
    return 2 * named > filled ||
           (named > 0 && is_among(heading(column), "set subset partition usage dataset"));
  }

  void take_split_column(size_t column) {
    if (found_.split && !say_the_same(column, found_.split->column))
      return ask(fmt::format("could be split by {}; choose one with --split_column",
                             shown({found_.split->column, column})));
    const SplitColumn split = found_.split.emplace(as_split_column(column));
    all_cells(column, [&](const std::string& cell) {
      if (split_in({.cells = {cell}}, {0, split.if_true_and_false})) return true;
      ask(fmt::format(
          "{} seems to give the split, but '{}' is none of {}; write those, or pass --split_column none",
          table_.column_name(column), cell, split.if_true_and_false ? "1 and 0" : "train, val and test"));
      return false;
    });
  }

  void find_split() {
    const std::string flag = options_.config.split_column.value_or("");
    if (flag == "none") return;
    if (!flag.empty()) {
      if (const std::optional<size_t> column = named_column(flag, "split_column")) take_split_column(*column);
      return;
    }
    for (const size_t column : others_) {
      // A list's only other column holds its labels, even if most are "train".
      const bool may_be_spared = others_.size() > 1 || heading(column) == "split" ||
                                 as_split_column(column).if_true_and_false ||
                                 all_cells(column, split_named_by);
      if (may_be_spared && found_.refusal.empty() && std::ranges::count(found_.labels, column) == 0 &&
          gives_splits(column))
        take_split_column(column);
    }
  }

  /// A column with more other values, such as grades from 0 to 4, is no label.
  void refuse_spoilt_marks(size_t column) {
    constexpr int64_t kMarksForEachOddValue = 5;
    int64_t marks = 0;
    std::vector<std::string> others;
    all_cells(column, [&](const std::string& cell) {
      marks += truth_of(cell).has_value();
      if (!truth_of(cell) && !is_no_label(cell)) others.push_back(cell);
      return true;
    });
    if (!others.empty() && marks >= kMarksForEachOddValue * std::ssize(others))
      ask(fmt::format("{} has '{}' among its marks; write 1 or 0, or name the labels with --label_column",
                      table_.column_name(column), others[0]));
  }

  void take_by_content() {
    const auto is_of_other_use = [&](size_t column) {
      return (found_.split && gives_splits(column)) || heading(column) == "split" ||
             column == table_.find_column(options_.config.group_column.value_or("none"));
    };
    ColumnList left = others_;
    std::erase_if(left, is_of_other_use);
    // A short list may well have one image of each class.
    constexpr size_t kFewestNumberedRows = 10;
    const bool may_number_rows =
        left.size() == 1 && left[0] < table_.path_column && table_.rows.size() >= kFewestNumberedRows;
    if (left.size() > 1 || may_number_rows)
      std::erase_if(left, [&](size_t column) { return is_identifier(column); });
    ColumnList binary = left;
    std::erase_if(binary, [&](size_t column) { return !is_binary(column) || table_.header.empty(); });
    // For one label, any other column could be the one meant.
    if (binary.size() > 1 && !options_.reads_numbers() && (binary == left || options_.reads_class_sets())) {
      found_.labels = binary;
      found_.are_one_hot = true;
      found_.has_label_heading = true;
      for (const size_t column : left) refuse_spoilt_marks(column);
      return;
    }
    // Vertex AI's lists go on with as many labels as an image has.
    if (options_.reads_class_sets() && table_.header.empty() &&
        is_remote(cell_at(table_.rows[0], table_.path_column)))
      found_.labels = left;
    if (!found_.labels.empty()) return;
    if (left.size() > 1)
      std::erase_if(left, [&](size_t column) { return std::ranges::count(mostly_filled_, column) == 0; });
    const ColumnList before = left;
    if (left.size() > 1) std::erase_if(left, [&](size_t column) { return is_constant(column); });
    // Tiny ImageNet's has no header, and a box after the class.
    if (base_name(table_.path) == "val_annotations.txt" && width_ > 1) left = {1};
    if (const std::optional<size_t> column = one_of(left)) {
      found_.labels = {*column};
    } else if (!before.empty()) {
      ask(fmt::format(
          "cannot tell which column holds the labels: {}; choose one with --label_column, and quote cells "
          "that hold the delimiter",
          shown(before)));
    } else {
      found_.refusal = fmt::format(
          "{}: no row gives an image and its label; rows must be like `photos/1.jpg,daisy`", table_.path);
    }
  }

  const Table& table_;
  const DataOptions& options_;
  size_t width_ = 0;
  ColumnList others_, mostly_filled_;
  Columns found_;
};

}  // namespace

bool is_harmless_heading(std::string_view heading) {
  return is_among(letters_of(heading), kBoxHeadings) ||
         has_word(heading,
                  "width height size bytes depth author photographer creator credit license licence "
                  "copyright url");
}

Columns find_columns(const Table& table, const DataOptions& options,
                     std::span<const std::string> model_columns) {
  return ColumnFinder(table, options).find(model_columns);
}

std::string describe(const Columns& columns, const Table& table) {
  std::string text = fmt::format("paths in {}, ", table.column_name(table.path_column));
  std::vector<std::string> names;
  names.reserve(columns.labels.size());
  for (const size_t column : columns.labels) names.push_back(table.column_name(column));
  if (columns.are_one_hot) {
    constexpr size_t kMostNamed = 20;
    text += fmt::format("a column for each of {} classes", names.size());
    if (names.size() <= kMostNamed) text += fmt::format(" [{}]", fmt::join(names, ", "));
  } else {
    text +=
        names.empty() ? "classes by their folders" : fmt::format("labels in {}", fmt::join(names, " and "));
  }
  if (!columns.separators.empty()) text += fmt::format(" separated by '{}'", columns.separators);
  if (columns.split) text += fmt::format(", splits in {}", table.column_name(columns.split->column));
  const size_t used = 1 + columns.labels.size() + columns.split.has_value() + columns.group.has_value();
  if (columns.count > used) text += fmt::format(", {} more columns unused", columns.count - used);
  return text;
}

}  // namespace resnet
