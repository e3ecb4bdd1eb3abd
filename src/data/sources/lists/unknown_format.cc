#include "data/sources/lists/unknown_format.h"

#include <algorithm>

#include "data/sources/layout.h"
#include "data/sources/lists/columns.h"
#include "data/sources/lists/label_text.h"
#include "io/file.h"
#include "io/output.h"
#include "io/text.h"

namespace resnet {
namespace {

using Texts = std::vector<std::string>;

/// The texts between the marks of any format. UTF-16 loses its zeros, which keeps what is ASCII.
Texts fields_of(std::string text) {
  std::erase(text, '\0');
  Texts fields = split_labels(text, ",;|\t\r\n\"'<>=:[]{}");
  std::erase_if(
      fields, [](const std::string& field) { return field.find_first_not_of("-/*# ") == std::string::npos; });
  return fields;
}

bool is_text(std::string_view start) {
  return std::ranges::none_of(start, [](uint8_t byte) { return byte > 0 && byte < '\t'; });
}

constexpr size_t kMostCells = 32;

/// Labels may stand apart from the names, in a list of their own. They are the texts that repeat there, but
/// less often than a key would.
void add_distant_values(Table& table, Texts texts) {
  constexpr size_t kFewestRepeats = 3;
  std::map<std::string, size_t> counts;
  for (const std::string& text : texts) ++counts[text];
  std::erase_if(texts, [&](const std::string& text) {
    return counts[text] < kFewestRepeats || counts[text] >= table.rows.size();
  });
  if (2 * texts.size() < table.rows.size() || texts.size() > 2 * table.rows.size()) return;
  texts.resize(table.rows.size());
  for (size_t row = 0; row < texts.size(); ++row) table.rows[row].cells[1] = texts[row];
}

Table rows_of_fields(const Texts& fields, PathFinder& finder) {
  // Where names have their extensions, a bare number is a value.
  const bool have_extensions = std::ranges::any_of(fields, [](const std::string& field) {
    return std::ranges::any_of(split_list(field), has_image_extension);
  });
  const auto is_name = [&](const std::string& text) {
    return has_image_extension(text) == have_extensions && !finder.namesakes(text).empty();
  };
  Table table;
  std::string previous;
  Texts before_names, since_name;
  for (const std::string& field : fields) {
    const Texts words = split_list(field);
    const bool is_path = is_name(field) && finder.namesakes(field)[0].ends_with(field);
    for (const std::string& text : is_path || std::ranges::none_of(words, is_name) ? Texts{field} : words) {
      if (is_name(text)) {
        // The second cell is the last text so far, since images may be listed below their class.
        table.rows.push_back({.cells = {text, previous}});
        since_name.clear();
        continue;
      }
      const std::string value = is_harmless_heading(std::exchange(previous, text)) ? "" : text;
      (table.rows.empty() ? before_names : since_name).push_back(value);
      if (!table.rows.empty() && table.rows.back().cells.size() < kMostCells)
        table.rows.back().cells.push_back(value);
    }
  }
  const auto has_cells = [](const CsvRow& row) { return row.cells.size() > 2; };
  if (2 * std::ranges::count_if(table.rows, has_cells) > std::ssize(table.rows)) {
    for (CsvRow& row : table.rows) row.cells[1].clear();
  }
  std::ranges::move(since_name, std::back_inserter(before_names));
  add_distant_values(table, std::move(before_names));
  return table;
}

void blank_boxes(Table& table) {
  for (CsvRow& row : table.rows) {
    if (!table.header.empty() || !holds_box(row.cells)) continue;
    for (size_t column = 0; column < row.cells.size(); ++column) {
      if (column != table.path_column && count_numbers({row.cells[column]}) > 0) row.cells[column].clear();
    }
  }
}

}  // namespace

bool is_table_of_results(const Table& table) {
  return std::ranges::any_of(table.header, [](const std::string& heading) {
    return has_word(heading, "predicted prediction epoch");
  });
}

std::optional<Table> read_any_format(const std::string& path, PathFinder& finder) {
  constexpr size_t kMostBytes = 16 << 20;
  constexpr std::string_view kOurReport = R"(<meta name="generator" content="resnet">)";
  std::optional<Table> table;
  try {
    if (may_be_list(base_name(path))) table = open_table(path, "", finder);
  } catch (const Error&) {
    table.reset();  // it may still show what it is about
  }
  // JSON that has a list for each column is no list of images and labels.
  const auto names_image = [&](const CsvRow& row) {
    return finder.names_a_file(cell_at(row, table->path_column));
  };
  if (table && extension_of(path) == "json" &&
      2 * std::ranges::count_if(table->rows, names_image) <= std::ssize(table->rows))
    table.reset();
  if (!table || (!table->refusal.empty() && extension_of(path) != "xlsx")) {
    const std::string start = first_bytes_of(path);
    if (!is_text(start)) return std::nullopt;
    if (start.find(kOurReport) != std::string::npos) return Table();
    table = rows_of_fields(fields_of(first_bytes(FileReader(path), kMostBytes)), finder);
    table->path = path;
  }
  blank_boxes(*table);
  return table;
}

size_t count_image_names(const std::string& path, PathFinder& finder) {
  constexpr size_t kMostBytes = 1 << 20, kShortestName = 4;
  const std::string bytes = first_bytes(FileReader(path), kMostBytes);
  const auto is_of_name = [](uint8_t byte) { return byte >= ' ' && byte <= '~'; };
  size_t count = 0;
  for (auto begin = bytes.begin(), end = begin; end != bytes.end();
       begin = std::find_if(end, bytes.end(), is_of_name)) {
    end = std::find_if_not(begin, bytes.end(), is_of_name);
    const std::string run(begin, end);
    if (run.size() < kShortestName) continue;
    // A database may put the next cell right after a name.
    count += run.find(".jpg") != std::string::npos || run.find(".png") != std::string::npos ||
             !finder.namesakes(run).empty();
  }
  return count;
}

Table read_companions(const Texts& files, PathFinder& finder) {
  constexpr size_t kMostBytes = 1 << 16;
  Table table;
  for (size_t i = 0; i < files.size(); i += 1 + files.size() / kCompanionsRead) {
    const std::string image = stem_of(files[i]);
    if (finder.namesakes(image).empty() || !is_file(files[i])) continue;
    const std::string text = first_bytes(FileReader(files[i]), kMostBytes);
    const Texts fields = is_text(text) ? fields_of(text) : Texts();
    const bool has_box =
        (!fields.empty() && holds_box({fields[0]})) || std::ranges::count(fields, "xmin") > 0;
    Texts& cells = table.rows.emplace_back(CsvRow{.cells = {image}}).cells;
    for (size_t at = 0; !has_box && at < std::min(fields.size(), kMostCells); ++at)
      cells.push_back(at > 0 && is_harmless_heading(fields[at - 1]) ? "" : fields[at]);
    table.has_boxes |= has_box;
    table.path = files[i];
  }
  return table;
}

}  // namespace resnet
