#include "data/sources/lists/label_text.h"

#include <algorithm>

#include "data/classes.h"
#include "io/text.h"

namespace resnet {

bool is_no_label(std::string_view cell) {
  constexpr std::string_view kMarks[] = {"nan", "n/a", "#n/a", "<na>", "null", "[]"};
  return cell == "NA" || std::ranges::count(kMarks, lower_ascii(cell)) > 0;
}

std::optional<bool> truth_of(std::string_view cell) {
  const std::string word = whole_number(cell).value_or(lower_ascii(cell));
  if (word == "1" || word == "true" || word == "yes") return true;
  if (word == "0" || word == "false" || word == "no") return false;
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
