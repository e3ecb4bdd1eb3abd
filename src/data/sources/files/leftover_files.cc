#include "data/sources/files/leftover_files.h"

#include <algorithm>
#include <unordered_map>

#include "core/error.h"
#include "data/classes.h"
#include "data/sources/layout.h"
#include "data/sources/lists/columns.h"
#include "data/sources/lists/unknown_format.h"
#include "formats/archive.h"
#include "io/output.h"
#include "io/text.h"

namespace resnet {
namespace {

using Texts = std::vector<std::string>;

/// Whether both sort the images into the same groups, where both have a value.
bool say_the_same(std::span<const std::string> a, std::span<const std::string> b) {
  std::unordered_map<std::string_view, std::string_view> forward, backward;
  for (size_t i = 0; i < std::min(a.size(), b.size()); ++i) {
    if (a[i].empty() || b[i].empty()) continue;
    if (forward.try_emplace(a[i], b[i]).first->second != b[i] ||
        backward.try_emplace(b[i], a[i]).first->second != a[i])
      return false;
  }
  return true;
}

/// Whether a text has one value on each line, and those may be the images' labels in order, or the numbers of
/// a split's images.
bool goes_by_order(const std::string& path, int64_t images) {
  constexpr int64_t kLongestLine = 100;
  const std::string text = first_bytes(FileReader(path), images * kLongestLine);
  const std::vector<std::string_view> lines = split_lines(trim(text));
  const size_t distinct = std::set(lines.begin(), lines.end()).size();
  if (!is_many(lines.size(), images) || distinct < 2) return false;
  const auto is_number = [](std::string_view line) { return parse_integer(trim(line)).has_value(); };
  if (split_in_name(base_name(path)) && std::ranges::all_of(lines, is_number)) return true;
  const bool has_line_for_each = std::ssize(lines) == images || std::ssize(lines) == images + 1;
  return has_line_for_each && 2 * distinct <= lines.size();
}

/// Looks at the files that no reader has claimed.
class LeftoverFiles {
 public:
  LeftoverFiles(const DataRequest& request, const Listings& listings, ListReader& reader)
      : inventory_(*request.inventory),
        root_(request.folder()),
        images_(root_.count_images()),
        listings_(listings),
        reader_(reader),
        finder_(reader.finder_for(root_.below("."))) {}

  void examine() {
    constexpr size_t kMostFiles = 200;
    Texts files;
    for (const Folder* folder : root_.tree()) {
      for (const std::string& name : folder->other_files) {
        const auto is_origin = [&](const auto& split) { return split.second.origin == folder->below(name); };
        if (!is_note(name) && std::ranges::none_of(listings_.splits, is_origin))
          files.push_back(folder->below(name));
      }
    }
    if (is_many(files.size(), images_) && !has_list()) examine_companions(files);
    // Those that are named for labels come first, and then those at the top.
    std::ranges::stable_partition(
        files, [&](const std::string& path) { return path == root_.below(base_name(path)); });
    std::ranges::stable_partition(
        files, [](const std::string& path) { return has_word(base_name(path), kLabelWords); });
    files.resize(std::min(files.size(), kMostFiles));
    for (const std::string& path : files) examine_file(path);
    // Lists of names alone, such as one for each class, give their images the names of the lists.
    for (auto& [folder, names] : bare_lists_)
      examine_table(names, images_, base_name(folder) + "/*." + extension_of(names.path));
  }

 private:
  bool has_list() const {
    return std::ranges::any_of(listings_.splits, [](const auto& split) {
      return split.second.from_list && !split.second.classes_are_folders;
    });
  }

  void examine_companions(const Texts& files) {
    const Table table = read_companions(files, finder_);
    if (!is_many(table.rows.size(), std::min<int64_t>(images_, kCompanionsRead))) return;
    if (listings_.splits.empty()) {
      fail("{}: each image has a file such as this, {}", table.path,
           table.has_boxes ? std::string("with ").append(kAboutBoxes)
                           : "and those are not read; gather their labels in one list for --train_csv");
    }
    examine_table(table, std::min<int64_t>(images_, kCompanionsRead), "*." + extension_of(table.path));
  }

  void examine_file(const std::string& path) {
    if (!is_file(path) || begins_like_image(path)) return;
    const int64_t below =
        path == root_.below(base_name(path)) ? 0 : inventory_.at(parent_path(path)).count_images();
    const int64_t images = below > 0 ? below : images_;
    PathFinder finder = reader_.finder_for(path);
    const std::optional<Table> table = read_any_format(path, finder);
    const bool may_label =
        table ? table->rows.empty() && goes_by_order(path, images) : may_hide_labels(path, images);
    if (may_label && !has_list())
      fail(
          "{}: may hold labels or splits, in a form that is not read. If so, save them as CSV for "
          "--train_csv; otherwise pass --ignore '{}'",
          path, base_name(path));
    if (!table) return;
    examine_table(*table, images, base_name(path));
    const auto is_bare = [](const CsvRow& row) {
      return std::ranges::count(row.cells, "") + 1 == std::ssize(row.cells);
    };
    const bool lists_nearly_all = 10 * std::ssize(table->rows) >= 9 * images;
    if (lists_nearly_all || !std::ranges::all_of(table->rows, is_bare)) return;
    Table& names = bare_lists_[parent_path(path)];
    for (const CsvRow& row : table->rows)
      names.rows.push_back({.cells = {cell_at(row, table->path_column), base_name(path)}});
    if (!table->rows.empty()) names.path = path;
  }

  /// For a file that is no text.
  bool may_hide_labels(const std::string& path, int64_t images) {
    return has_word(base_name(path), kLabelWords) ||
           has_word(base_name(path), "split splits csv tsv json jsonl") ||
           is_among(extension_of(path), "xls xlsx xlsb ods parquet feather sqlite") ||
           (!has_archive_extension(path) && is_many(count_image_names(path, finder_), images));
  }

  /// The class, the split and the folder of each row's image. Rows of other images are dropped.
  std::array<Texts, 3> facts_of(std::vector<CsvRow>& rows, size_t path_column) {
    const bool is_first = known_.empty();
    for (const auto& [split, listing] : listings_.splits) {
      for (size_t i = 0; is_first && i < listing.paths.size(); ++i)
        known_.try_emplace(inventory_.identity(listing.paths[i]), listing.classes[i], split);
    }
    std::array<Texts, 3> facts;
    std::erase_if(rows, [&](const CsvRow& row) {
      const Texts found = finder_.namesakes(cell_at(row, path_column));
      if (found.size() != 1) return true;
      const auto known = known_.find(inventory_.identity(found[0]));
      if (known == known_.end() && !known_.empty()) return true;
      facts[0].push_back(known_.empty() ? "none" : known->second.first);
      facts[1].emplace_back(name_of(known_.empty() ? Split::Train : known->second.second));
      facts[2].push_back(parent_path(found[0]));
      return false;
    });
    return facts;
  }

  void examine_table(Table table, int64_t images, const std::string& to_ignore) {
    if (!is_many(table.rows.size(), images) || is_table_of_results(table)) return;
    const std::array<Texts, 3> facts = facts_of(table.rows, table.path_column);
    size_t width = 0;
    for (const CsvRow& row : table.rows) width = std::max(width, row.cells.size());
    bool is_explained = table.has_boxes || !has_word(base_name(table.path), "label labels truth");
    for (size_t column = 0; column < width; ++column) {
      if (column == table.path_column ||
          (column < table.header.size() && is_harmless_heading(table.header[column])))
        continue;
      Texts values;
      for (const CsvRow& row : table.rows) values.push_back(cell_at(row, column));
      std::set<std::string> distinct(values.begin(), values.end());
      distinct.erase("");
      // In an unknown format, a value may also stand before its image, and so in the row of the one before.
      const bool is_known = std::ranges::any_of(facts, [&](std::span<const std::string> fact) {
        return say_the_same(values, fact) || (table.header.empty() && say_the_same(values, fact.subspan(1)));
      });
      is_explained |= is_known && !distinct.empty();
      const size_t filled = values.size() - std::ranges::count(values, "");
      if (is_known || distinct.size() < 2 || 2 * distinct.size() > filled || !is_many(filled, images))
        continue;
      const std::set<std::string> classes(facts[0].begin(), facts[0].end());
      fail(
          "{}: gives {} images values such as {}{}, while their classes are {}. If those are the labels or "
          "the splits, give them as a list with --train_csv and --label_column; otherwise pass --ignore '{}'",
          table.path, filled, quote_some({distinct.begin(), distinct.end()}),
          table.has_boxes ? " in its boxes" : "", quote_some({classes.begin(), classes.end()}), to_ignore);
    }
    if (!is_explained && is_many(table.rows.size(), images))
      fail(
          "{}: names {} images, and its labels are not understood; save them as CSV for --train_csv, or pass "
          "--ignore '{}'",
          table.path, table.rows.size(), to_ignore);
  }

  Inventory& inventory_;
  const Folder& root_;
  int64_t images_;
  const Listings& listings_;
  ListReader& reader_;
  PathFinder finder_;
  std::map<std::string, Table> bare_lists_;                               ///< by folder
  std::unordered_map<std::string, std::pair<std::string, Split>> known_;  ///< by identity
};

}  // namespace

bool is_many(size_t count, int64_t images) {
  constexpr int64_t kFewest = 4, kAlwaysMany = 1000;
  return static_cast<int64_t>(count) >= std::clamp<int64_t>(images / 4, kFewest, kAlwaysMany);
}

void refuse_leftover_files(const DataRequest& request, const Listings& listings, ListReader& reader) {
  if (!reader.has_given(Split::Train) && request.folder().has_images())
    LeftoverFiles(request, listings, reader).examine();
}

}  // namespace resnet
