#include "data/sources/lists/label_text.h"

#include <algorithm>

#include "data/classes.h"
#include "io/text.h"

namespace resnet {

namespace {

std::string_view without_pair(std::string_view text, std::initializer_list<std::string_view> pairs) {
  for (const std::string_view pair : pairs) {
    if (text.size() >= 2 && text.starts_with(pair[0]) && text.ends_with(pair[1]))
      return text.substr(1, text.size() - 2);
  }
  return text;
}

/// Spaces separate labels if a word is both a cell of its own and part of another, as with "scab" and
/// "scab rust", or if a cell adds one word to another. They do not if no two cells share a word.
std::optional<bool> spaces_separate(const std::set<std::string>& cells) {
  using Words = std::set<std::string>;
  std::set<Words> all;
  for (const std::string& cell : cells) {
    const std::vector<std::string> words = split_labels(cell, " ");
    if (!words.empty()) all.emplace(words.begin(), words.end());
  }
  Words seen;
  bool shares_words = false;
  for (const Words& words : all) {
    for (const std::string& word : words) {
      Words others = words;
      others.erase(word);
      if (!others.empty() && (all.contains(others) || all.contains({word}))) return true;
      shares_words |= !seen.insert(word).second;
    }
  }
  return shares_words ? std::nullopt : std::optional(false);
}

}  // namespace

std::optional<std::string> find_separators(const std::set<std::string>& cells) {
  for (const char* separators : {";|", ","}) {
    const auto has_one = [&](const std::string& cell) {
      return cell.find_first_of(separators) != std::string::npos;
    };
    if (std::ranges::any_of(cells, has_one)) return separators;
  }
  const std::optional<bool> by_spaces = spaces_separate(cells);
  if (!by_spaces) return std::nullopt;
  return *by_spaces ? " " : "";
}

std::vector<std::string> split_labels(std::string_view cell, std::string_view separators) {
  std::vector<std::string> labels;
  if (is_no_label(cell)) return labels;
  std::string_view rest = without_pair(cell, {"[]", "{}"});
  while (!rest.empty()) {
    const size_t end = std::min(rest.find_first_of(separators), rest.size());
    std::string label = class_name(without_pair(trim(rest.substr(0, end)), {"''", "\"\""}));
    if (!label.empty()) labels.push_back(std::move(label));
    rest.remove_prefix(std::min(end + 1, rest.size()));
  }
  return labels;
}

bool is_no_label(std::string_view cell) {
  constexpr std::string_view kMarks[] = {"nan", "n/a", "#n/a", "<na>", "null", "[]"};
  return cell == "NA" || std::ranges::count(kMarks, lower_ascii(cell)) > 0;
}

int64_t count_numbers(const std::vector<std::string>& cells) {
  int64_t count = 0;
  for (const std::string& cell : cells)
    count += std::ranges::count_if(split_list(cell), [](const std::string& word) {
      return word.find_first_not_of("-0123456789.[]") == std::string::npos;
    });
  return count;
}

bool holds_box(const std::vector<std::string>& cells) {
  const auto is_coordinate = [](const std::string& cell) {
    return count_numbers({cell}) > 0 && !truth_of(cell);
  };
  return count_numbers(cells) >= 4 &&
         std::ranges::count_if(cells, is_coordinate) >= std::min<int64_t>(2, std::ssize(cells));
}

std::optional<bool> truth_of(std::string_view cell) {
  const std::string word = whole_number(cell).value_or(lower_ascii(cell));
  if (word == "1" || word == "true" || word == "yes") return true;
  if (word == "0" || word == "-1" || word == "false" || word == "no") return false;
  return std::nullopt;
}

std::map<std::string, std::string> unified_numerals(const std::set<std::string>& labels) {
  const bool has_fractions = std::ranges::any_of(labels, [](const std::string& label) {
    return !whole_number(label) && label.find_first_not_of("-0123456789.") == std::string::npos;
  });
  std::map<std::string, std::string> spellings, names;
  for (const std::string& label : labels) {
    const std::optional<std::string> number = whole_number(label);
    if (!number) continue;
    const std::string& name = spellings.try_emplace(*number, has_fractions ? label : *number).first->second;
    if (name != label) names[label] = name;
  }
  return names;
}

bool holds_several_labels(const std::string& label, const std::set<std::string>& all) {
  if (label.find_first_of(";|") != std::string::npos) return true;
  if (label.find('[') != std::string::npos && label.find(',') != std::string::npos &&
      label.find(']') != std::string::npos)
    return true;
  const std::vector<std::string> parts = split_list(label);
  return parts.size() > 1 &&
         std::ranges::all_of(parts, [&](const std::string& part) { return all.contains(part); });
}

}  // namespace resnet
