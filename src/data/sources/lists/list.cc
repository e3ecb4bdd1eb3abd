#include "data/sources/lists/list.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/error.h"
#include "core/notice.h"
#include "core/random.h"
#include "data/classes.h"
#include "data/sources/layout.h"
#include "data/sources/lists/cells.h"
#include "data/sources/lists/label_text.h"
#include "data/sources/lists/numbers.h"
#include "io/file.h"
#include "io/text.h"

namespace resnet {
namespace {

using Verdict = ListContents::Verdict;

/// Such as [0, 1, 0], which would pass for the labels 0 and 1.
bool is_one_hot_vector(const std::vector<std::string>& labels) {
  const auto is_mark = [](const std::string& label) { return truth_of(label).has_value(); };
  return std::ranges::all_of(labels, is_mark) &&
         std::set(labels.begin(), labels.end()).size() < labels.size();
}

uint64_t group_of(const std::string& cell) {
  return cell.empty() || is_no_label(cell)
             ? 0
             : mix_bits(hash_name(whole_number(cell).value_or(fold_name(cell))));
}

/// Turns the rows of a table into listings.
class RowReader {
 public:
  RowReader(const Table& table, const Columns& columns, PathFinder& finder, Split own,
            const DataRequest& request)
      : table_(table),
        columns_(columns),
        finder_(finder),
        own_(own),
        takes_several_(request.options.reads_class_sets()),
        headings_(request.options.reads_numbers() ? headings_of_numbers(columns, table)
                                                  : std::vector<std::string>()) {}

  std::map<Split, Listing> read() {
    if (!headings_.empty()) learn_spelling_of_numbers();
    for (const CsvRow& row : table_.rows) read_row(row);
    if (takes_several_) review_empty_labels();
    if (parts_.empty()) part(own_);
    Listing& first = parts_.begin()->second;
    first.unlabelled = unlabelled_;
    first.problems = std::move(problems_);
    if (unlabelled_ > 0)
      notice("{}: {} rows have no label, such as line {}, and are not used", table_.path, unlabelled_,
             first_unlabelled_);
    if (empty_cells_ > 0)
      notice("{}: {} cells are empty beside their rows' other numbers, and are left out", table_.path,
             empty_cells_);
    report_nameless(first.problems);
    return std::move(parts_);
  }

 private:
  Listing& part(Split split) {
    const auto [entry, is_new] = parts_.try_emplace(split);
    if (is_new)
      entry->second = {.origin = table_.path,
                       .reading = describe(columns_, table_),
                       .from_list = true,
                       .columns = headings_,
                       .group_column = columns_.group ? table_.column_name(*columns_.group) : ""};
    return entry->second;
  }

  void refuse(const CsvRow& row, const char* kind, const std::string& cause) {
    problems_.push_back(fatal_problem(table_.path, kind, fmt::format("line {}: {}", row.line, cause)));
  }

  void learn_spelling_of_numbers() {
    for (const CsvRow& row : table_.rows) {
      for (const size_t column : columns_.labels) numbers_.learn_from(cell_at(row, column));
    }
  }

  /// In one spelling. Nothing if the row is refused, and empty if it has no number.
  std::optional<std::string> numbers_of(const CsvRow& row) {
    std::string text;
    size_t empty = 0;
    for (const size_t column : columns_.labels) {
      try {
        const float number = numbers_.read(cell_at(row, column));
        empty += std::isnan(number);
        text += fmt::format("{}{}", number, kBetweenNumbers);
      } catch (const Error& error) {
        refuse(row, "no_number", fmt::format("in {}, {}", table_.column_name(column), error.what()));
        return std::nullopt;
      }
    }
    if (empty == columns_.labels.size()) return "";
    empty_cells_ += static_cast<int64_t>(empty);
    text.pop_back();
    return text;
  }

  /// For a listing: none if the row is not labelled, and "" if it says that no label applies.
  std::vector<std::string> labels_of(const CsvRow& row) const {
    if (columns_.labels.empty()) return {"its folder"};  // until `label_by_folders`
    if (!takes_several_) return labels_in(row, columns_, table_);
    const std::optional<std::vector<std::string>> labels = label_set_in(row, columns_, table_);
    if (!labels) return {};
    return labels->empty() ? std::vector<std::string>(1) : *labels;
  }

  /// Says what the rows without a label were taken for, and which columns mark no image.
  void review_empty_labels() {
    std::set<std::string> seen;
    int64_t without_labels = 0;
    for (auto part = parts_.begin(); part != parts_.end();) {
      const std::vector<std::string>& classes = part->second.classes;
      seen.insert(classes.begin(), classes.end());
      const int64_t empty = std::ranges::count(classes, "");
      // Such as the test rows of a contest.
      const bool lacks_labels = empty == std::ssize(classes) && !columns_.spell_out_absence;
      if (!lacks_labels) {
        without_labels += empty;
        ++part;
        continue;
      }
      unlabelled_ += empty;
      if (first_unlabelled_ == 0) first_unlabelled_ = first_lines_.at(part->first);
      part = parts_.erase(part);
    }
    if (without_labels > 0)
      notice("{}: {} images are taken to have none of the labels", table_.path, without_labels);
    if (!columns_.are_one_hot || table_.header.empty()) return;
    for (const size_t column : columns_.labels) {
      if (column < table_.header.size() && !seen.contains(class_name(table_.header[column])))
        notice("{}: no image is marked in {}", table_.path, table_.column_name(column));
    }
  }

  void read_row(const CsvRow& row) {
    const std::string& cell = cell_at(row, table_.path_column);
    std::vector<std::string> labels = headings_.empty() ? labels_of(row) : std::vector<std::string>();
    const std::optional<Split> split = columns_.split ? split_in(row, *columns_.split) : own_;
    const std::optional<std::string> file =
        finder_.find(cell, split.value_or(own_), labels.empty() ? "" : labels[0]);
    if (file && finder_.ignores(*file)) return;
    const bool looks_like_path = has_image_extension(cell) || cell.find_first_of("/\\") != std::string::npos;
    if (!file && !looks_like_path) return nameless_.push_back(&row);
    if (!headings_.empty()) {
      const std::optional<std::string> numbers = numbers_of(row);
      if (!numbers) return;
      if (!numbers->empty()) labels = {*numbers};
    }
    if (row.cells.size() > columns_.count) {
      refuse(row, "bad_row",
             fmt::format("it has {} cells instead of {}; quote a cell that holds the delimiter",
                         row.cells.size(), columns_.count));
    } else if (labels.empty()) {
      if (++unlabelled_ == 1) first_unlabelled_ = row.line;
    } else if (!columns_.are_one_hot && is_one_hot_vector(labels)) {
      refuse(row, "bad_row",
             "its labels seem to be a row of 0 and 1; give each class a column, or write the names");
    } else if (labels.size() > 1 && !takes_several_) {
      refuse(row, "several_labels",
             fmt::format("'{}' is marked {}, and an image can have only one class; pass --task multilabel, "
                         "keep the rows with one, or name the one column to learn with --label_column",
                         cell, quote_some(labels)));
    } else if (!split) {
      refuse(row, "bad_row", fmt::format("'{}' is in no split; give it train, val or test", cell));
    } else {
      Listing& listing = part(*split);
      first_lines_.try_emplace(*split, row.line);
      listing.classes.insert(listing.classes.end(), labels.begin(), labels.end());
      listing.paths.resize(listing.classes.size(), file ? *file : finder_.expected(cell));
      if (columns_.group)
        listing.groups.resize(listing.classes.size(), group_of(cell_at(row, *columns_.group)));
    }
  }

  // A few are totals and notes. Many mean that the names do not fit the files.
  void report_nameless(std::vector<Problem>& problems) const {
    constexpr size_t kMostNotes = 3, kRowsForEachFurtherNote = 100;
    if (nameless_.empty()) return;
    const CsvRow& first = *nameless_[0];
    const std::string finding = fmt::format("{} rows name no image, such as line {} ('{}')", nameless_.size(),
                                            first.line, cell_at(first, table_.path_column));
    const bool few = nameless_.size() <= kMostNotes + table_.rows.size() / kRowsForEachFurtherNote;
    if (few || !finder_.searches()) return notice("{}: {}, and are passed over", table_.path, finding);
    problems.push_back(fatal_problem(table_.path, "bad_row",
                                     finding + "; remove them, or name the images' folder with --image_dir"));
  }

  const Table& table_;
  const Columns& columns_;
  PathFinder& finder_;
  Split own_;
  bool takes_several_;
  std::vector<std::string> headings_;  ///< of the labels, if they are numbers
  NumberReader numbers_;
  std::map<Split, int64_t> first_lines_;
  std::map<Split, Listing> parts_;
  std::vector<Problem> problems_;
  std::vector<const CsvRow*> nameless_;
  int64_t unlabelled_ = 0, first_unlabelled_ = 0, empty_cells_ = 0;
};

/// One list for images that lie in train/ and val/ is split as they are. Those may also be two classes.
void split_by_folders(std::map<Split, Listing>& parts, const std::string& root) {
  const Listing& all = parts.begin()->second;
  std::map<Split, Listing> by_folder;
  for (size_t i = 0; i < all.paths.size(); ++i) {
    const std::optional<Split> split = split_of_place(all.paths[i], root);
    if (!split || split == split_in_name(all.classes[i])) return;
    const auto [entry, is_new] = by_folder.try_emplace(*split);
    if (is_new)
      entry->second = {.origin = all.origin,
                       .reading = all.reading + ", split by folder",
                       .from_list = true,
                       .columns = all.columns,
                       .group_column = all.group_column};
    entry->second.paths.push_back(all.paths[i]);
    entry->second.classes.push_back(all.classes[i]);
    if (!all.groups.empty()) entry->second.groups.push_back(all.groups[i]);
  }
  if (by_folder.size() < 2) return;
  by_folder.begin()->second.problems = all.problems;
  by_folder.begin()->second.unlabelled = all.unlabelled;
  parts = std::move(by_folder);
}

/// A list of a split, as Food-101 has it, leaves the class to the first folder in which its paths differ.
void label_by_folders(ListContents& list, std::optional<int> level) {
  std::set<std::string> folders;
  for (const auto& [split, part] : list.parts)
    std::ranges::transform(part.paths, std::inserter(folders, folders.end()), parent_path);
  if (folders.size() < 2) return;
  const std::string& first = *folders.begin();
  const size_t shared =
      std::string(first.begin(), std::ranges::mismatch(first, *folders.rbegin()).in1).rfind('/') + 1;
  for (auto& [split, part] : list.parts) {
    for (size_t i = 0; i < part.paths.size(); ++i) {
      std::vector<std::string> names = split_labels(parent_path(part.paths[i]).substr(shared), "/");
      if (!names.empty() && has_word(names.back(), kGenericWords)) names.pop_back();
      if (std::ssize(names) < level.value_or(1)) return;
      if (names.size() > 1 && !level)
        fail("{}: has no labels, and the class of {} may be any of {}; choose with --class_level", list.path,
             part.paths[i], quote_some(names));
      part.classes[i] = names[level.value_or(1) - 1];
    }
    part.classes_are_folders = true;
  }
  list.verdict = Verdict::LabelledByFolders;
  list.refusal.clear();
}

/// A bare list of training images, for a task that learns from good ones.
void take_as_good(ListContents& list) {
  if (list.parts.size() > 1 || !list.parts.contains(Split::Train)) return;
  Listing& all = list.parts.at(Split::Train);
  all.reading = "a list of images, all taken to be good";
  std::ranges::fill(all.classes, kGoodByPlace);
  list.verdict = Verdict::Labelled;
  list.refusal.clear();
}

}  // namespace

std::map<Split, Listing> ListContents::parts_for(Split own) {
  if (own == Split::Train) return std::move(parts);
  if (parts.size() > 1 && !parts.contains(own))
    fail("{}: has no row of the {} split; check its split column", path, name_of(own));
  std::map<Split, Listing> chosen;
  chosen[own] = std::move(parts.size() == 1 ? parts.begin()->second : parts.at(own));
  return chosen;
}

ListReader::ListReader(const DataRequest& request, std::string root)
    : request_(request), root_(std::move(root)) {}

PathFinder ListReader::finder_for(const std::string& list) {
  const std::string image_dir = request_.options.config.image_dir.value_or("");
  if (!image_dir.empty() && !is_folder(image_dir))
    fail("{}: there is no such folder; check --image_dir", image_dir);
  std::vector<std::string> bases = {image_dir.empty() ? parent_path(list) : image_dir};
  if (image_dir.empty() && !root_.empty()) bases.push_back(root_);
  if (image_dir.empty() && holds_predictions(list)) bases.emplace_back(".");  // where `predict` was run
  return {bases, *request_.inventory, indexes_};
}

ListContents ListReader::try_reading(const std::string& path, std::optional<Split> split) {
  PathFinder finder = finder_for(path);
  const Table table = open_table(path, request_.options.config.path_column.value_or(""), finder);
  ListContents list = {.path = path, .refusal = table.refusal, .is_table = table.has_columns};
  if (!table.refusal.empty()) return list;

  const bool scores_numbers = request_.for_evaluation() && request_.options.reads_numbers();
  const Columns columns = find_columns(table, request_.options,
                                       scores_numbers ? *request_.model_classes : std::vector<std::string>());
  list.refusal = columns.refusal;
  list.has_label_heading = columns.has_label_heading;
  list.is_harmless = columns.are_harmless && !columns.has_label_heading;
  list.verdict = columns.refusal.empty() ? Verdict::Labelled
                 : columns.are_ambiguous ? Verdict::Ambiguous
                                         : Verdict::NoLabels;
  const DataConfig& config = request_.options.config;
  const bool only_splits =
      list.verdict == Verdict::NoLabels && (split || columns.split) && !is_given(config.label_column);
  if (!list.is_labelled() && !only_splits) return list;
  list.parts = RowReader(table, columns, finder, split.value_or(Split::Train), request_).read();
  if (only_splits) label_by_folders(list, config.class_level);
  if (list.verdict == Verdict::NoLabels && request_.options.reads_conditions() && request_.is_training_data())
    take_as_good(list);
  has_split_column_ |= columns.split.has_value() && list.refusal.empty();
  if (!split && !columns.split) split_by_folders(list.parts, parent_path(path));
  return list;
}

ListContents ListReader::read(const std::string& path, Split split) {
  ListContents list = try_reading(path, split);
  if (!list.refusal.empty()) throw Error(list.refusal);
  given_.insert(split);
  return list;
}

}  // namespace resnet
