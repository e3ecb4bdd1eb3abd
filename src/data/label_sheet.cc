#include "data/label_sheet.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "data/classes.h"
#include "data/sources/lists/cells.h"
#include "data/sources/lists/label_text.h"
#include "io/spreadsheet.h"
#include "io/text.h"

namespace resnet {
namespace {

constexpr std::string_view kHeadings[] = {"file", "label", kStatusHeading, "guess", "split", "group_id"};
constexpr size_t kUsualColumns = 4;

bool is_sheet(const FileReader& file) {
  constexpr size_t kBytesToStatus = 40;
  return first_bytes(file, kBytesToStatus).find(kStatusHeading) != std::string::npos;
}

std::string cell_of(const std::vector<std::string>& labels) {
  return labels.empty() ? "" : csv_text(fmt::to_string(fmt::join(labels, ";")));
}

struct OpenList {
  OpenList(const std::string& path, std::vector<std::string> bases)
      : finder(std::move(bases), inventory, indexes), table(open_table(path, /*path_column=*/"", finder)) {}

  Inventory inventory;
  ImageIndexes indexes;
  PathFinder finder;
  Table table;
};

/// Nothing if the row leaves them open.
std::optional<std::vector<std::string>> labels_of(const CsvRow& row, const Columns& columns,
                                                  const Table& table, bool takes_several) {
  if (takes_several) return label_set_in(row, columns, table);
  std::vector<std::string> labels = labels_in(row, columns, table);
  if (labels.empty()) return std::nullopt;
  if (labels.size() > 1 || holds_several_labels(labels[0], {}))
    fail("{}: line {} gives an image several labels; pass --task multilabel", table.path, row.line);
  return labels;
}

}  // namespace

std::string_view name_of(LabelStatus status) {
  if (status == LabelStatus::Confirmed) return kConfirmedStatus;
  return status == LabelStatus::Skipped ? "skipped" : "open";
}

const OutputKind kLabelSheet = {"a file of `resnet label`", is_sheet};

std::vector<SheetRow> read_sheet(const std::string& path, const DataOptions& options,
                                 const std::string& root) {
  OpenList list(path, {parent_path(path), root});
  const Table& table = list.table;
  const bool is_only_a_header = !table.refusal.empty() && split_lines(trim(read_file(path))).size() <= 1;
  if (is_only_a_header) return {};
  if (!table.refusal.empty()) throw Error(table.refusal);
  const Columns columns = find_columns(table, options);
  if (!columns.refusal.empty()) throw Error(columns.refusal);

  std::vector<SheetRow> rows;
  for (const CsvRow& cells : table.rows) {
    const std::string& file = cell_at(cells, table.path_column);
    if (file.empty()) continue;
    SheetRow& row = rows.emplace_back();
    if (columns.split) row.split = split_in(cells, *columns.split).value_or(Split::Train);
    if (columns.group) row.group = cell_at(cells, *columns.group);
    row.path = list.finder.find(file, row.split, /*label=*/"").value_or(list.finder.expected(file));
    const std::string status = columns.own && columns.own->status ? cell_at(cells, *columns.own->status) : "";
    if (const auto labels = labels_of(cells, columns, table, options.reads_class_sets())) {
      row.status = LabelStatus::Confirmed;
      row.labels = *labels;
    } else if (status == name_of(LabelStatus::Skipped)) {
      row.status = LabelStatus::Skipped;
    } else if (status == kConfirmedStatus) {
      fail("{}: line {} is confirmed to have no label; pass --task multilabel, or make its {} 'open'", path,
           cells.line, kStatusHeading);
    }
  }
  return rows;
}

void require_own_sheet(const std::string& path) {
  if (!may_replace(path, kLabelSheet)) {
    fail(
        "{}: was not written by `resnet label`, so it is left as it is; name a new file with --labels_csv, "
        "and if need be this one with --train_csv",
        path);
  }
  try {
    require_output(path, kLabelSheet);
  } catch (const IoError& error) {
    fail("{}; name a file elsewhere with --labels_csv", error.what());
  }
  if (!is_file(path)) return;
  const OpenList list(path, {parent_path(path)});
  for (const std::string& heading : list.table.header) {
    if (std::ranges::count(kHeadings, heading) == 0)
      fail(
          "{}: saving would lose its column '{}'; remove that, or read the file with --train_csv and name "
          "another with --labels_csv",
          path, heading);
  }
}

void require_writable_class(const std::string& name, const std::vector<std::string>& others) {
  if (name.empty()) fail("a class needs a name");
  if (std::ranges::count(others, name) > 0) fail("there is a class '{}' already", name);
  const bool survives = printable(name) == name && split_labels(name, ";|") == std::vector{name};
  if (!survives)
    fail(
        "'{}' would not be read back as one class; use no semicolon, bar or brackets, and no word for a "
        "missing value",
        printable(name));
  std::vector<std::string> all = others;
  all.push_back(name);
  refuse_lookalikes(all, "the classes");
}

SheetText::SheetText(Layout layout) : layout_(layout) {
  text_ = fmt::to_string(fmt::join(std::span(kHeadings).first(kUsualColumns), ","));
  if (layout.has_splits) text_ += ",split";
  if (layout.has_groups) text_ += ",group_id";
  text_ += '\n';
}

void SheetText::add(const SheetRow& row) {
  fmt::format_to(std::back_inserter(text_), "{},{},{},{}", csv_text(row.path), cell_of(row.labels),
                 name_of(row.status), cell_of(row.guess));
  if (layout_.has_splits) text_.append(",").append(name_of(row.split));
  if (layout_.has_groups) text_.append(",").append(csv_text(row.group));
  text_ += '\n';
}

}  // namespace resnet
