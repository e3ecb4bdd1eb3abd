#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

/// What the text of a label means.
namespace resnet {

/// Such as "NaN" and "#N/A", which programs write where there is no value. "None" is often a class, and is
/// not.
bool is_no_label(std::string_view cell);

/// The numbers among the words of `cells`.
int64_t count_numbers(const std::vector<std::string>& cells);
/// Whether a row has the four numbers of a box, rather than only marks.
bool holds_box(const std::vector<std::string>& cells);

/// For 1, 1.0, TRUE, yes and their opposites, of which -1 is one.
std::optional<bool> truth_of(std::string_view cell);

/// The one name for each of `labels` that has another: 1, 1.0 and 01 are all "1". Among fractions, whole
/// numbers keep a spelling of the data's own.
std::map<std::string, std::string> unified_numerals(const std::set<std::string>& labels);

/// Whether `label` is several: joined by a semicolon or a bar, a list in brackets, or others of `all` with
/// commas or spaces between them.
bool holds_several_labels(const std::string& label, const std::set<std::string>& all);

/// The characters between the labels of a column, from its different `cells`; none if each cell is one label.
/// Nothing if spaces may or may not be.
std::optional<std::string> find_separators(const std::set<std::string>& cells);

/// The labels in a cell such as `rust;miner` or `['rust', 'miner']`.
std::vector<std::string> split_labels(std::string_view cell, std::string_view separators);

}  // namespace resnet
