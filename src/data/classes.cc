#include "data/classes.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "core/error.h"
#include "core/notice.h"
#include "io/file.h"
#include "io/text.h"

namespace resnet {
namespace {

/// TF-Slim writes its labels as "0:daisy".
void drop_line_numbers(std::vector<std::string>& lines) {
  for (size_t i = 0; i < lines.size(); ++i) {
    if (!lines[i].starts_with(std::to_string(i) + ":")) return;
  }
  for (std::string& line : lines) line = class_name(std::string_view(line).substr(line.find(':') + 1));
}

/// For each of `from`, its place in `to`, or -1.
std::vector<int32_t> match_classes(const std::vector<std::string>& from, const std::vector<std::string>& to) {
  std::vector<int32_t> places(from.size());
  if (are_official_imagenet(to) && from.size() == 1000) {
    notice("the model has 1001 unnamed classes, so the data's 1000 are taken as 1 to 1000, in order");
    std::iota(places.begin(), places.end(), 1);
    return places;
  }
  const ClassPositions positions(to);
  for (size_t i = 0; i < from.size(); ++i) places[i] = positions.of(from[i]);
  const bool none_match = std::ranges::count(places, -1) == std::ssize(places);
  if (none_match && from.size() == to.size() && (are_numbered(from) || are_numbered(to))) {
    notice("the {} classes have no names, so they are matched by their order",
           are_numbered(to) ? "model's" : "data's");
    std::iota(places.begin(), places.end(), 0);
  }
  return places;
}

}  // namespace

std::string class_name(std::string_view text) { return std::string(trim(normalize_name(text))); }

std::optional<std::string> whole_number(std::string_view text) {
  const bool is_negative = text.starts_with('-');
  if (is_negative || text.starts_with('+')) text.remove_prefix(1);
  std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  const std::string_view fraction = text.substr(digits.size());
  // After a comma, three zeros may be a thousand.
  const bool is_zero =
      fraction.empty() || fraction == ",0" || fraction == ",00" ||
      (fraction.starts_with(".0") && fraction.find_first_not_of('0', 1) == std::string_view::npos);
  if (digits.empty() || !is_zero) return std::nullopt;
  digits.remove_prefix(std::min(digits.find_first_not_of('0'), digits.size() - 1));
  return (is_negative && digits != "0" ? "-" : "") + std::string(digits);
}

std::vector<std::string> numbered_classes(int64_t count) {
  if (count < 0 || count > kMaxClasses)
    fail_usage("{} classes are outside the limit of {}", count, kMaxClasses);
  std::vector<std::string> names(count);
  for (int64_t i = 0; i < count; ++i) names[i] = std::to_string(i);
  return names;
}

bool are_numbered(const std::vector<std::string>& names) {
  return names == numbered_classes(std::ssize(names));
}

bool are_official_imagenet(const std::vector<std::string>& names) {
  return names.size() == 1001 && are_numbered(names);
}

std::vector<std::string> ordered_classes(const std::set<std::string>& names) {
  std::vector<std::string> ordered(names.begin(), names.end());
  if (std::ranges::all_of(names, [](const std::string& name) { return parse_integer(name).has_value(); }))
    std::ranges::stable_sort(ordered, {}, [](const std::string& name) { return parse_integer(name); });
  return ordered;
}

void refuse_lookalikes(const std::vector<std::string>& names, const std::string& origin) {
  std::map<std::string, std::string> spellings;
  for (const std::string& name : names) {
    std::string plain = fold_name(name);
    for (const std::string_view stop : {".", "。"}) {
      if (plain.ends_with(stop)) plain.resize(plain.size() - stop.size());
    }
    const auto [other, is_new] = spellings.emplace(trim(plain), name);
    if (is_new) continue;
    fail(
        "{}: '{}' and '{}' would be two classes. If they are one, spell them alike; otherwise list all the "
        "classes in a --labels_file",
        origin, other->second, name);
  }
}

std::map<std::string, int32_t> class_positions(const std::vector<std::string>& names) {
  std::map<std::string, int32_t> positions;
  for (int32_t i = 0; i < std::ssize(names); ++i) positions.emplace(class_name(names[i]), i);
  return positions;
}

ClassPositions::ClassPositions(const std::vector<std::string>& names) : by_name_(class_positions(names)) {
  for (int32_t i = 0; i < std::ssize(names); ++i) {
    if (const std::optional<std::string> number = whole_number(names[i])) {
      const auto [entry, is_new] = by_number_.emplace(*number, i);
      if (!is_new) entry->second = -1;
    }
  }
}

int32_t ClassPositions::of(const std::string& name) const {
  if (const auto found = by_name_.find(name); found != by_name_.end()) return found->second;
  const auto found = by_number_.find(whole_number(name).value_or(""));
  return found != by_number_.end() ? found->second : -1;
}

std::string join_classes(std::span<const int32_t> classes, const std::vector<std::string>& names) {
  std::string text;
  for (const int32_t label : classes) text += (text.empty() ? "" : "; ") + names.at(label);
  return classes.empty() ? "none" : text;
}

std::string describe_target(const Targets& targets, int64_t example, const std::vector<std::string>& names) {
  if (targets.kind() == TargetKind::Numbers) return fmt::to_string(fmt::join(targets.numbers(example), "; "));
  if (targets.kind() == TargetKind::Condition) return condition_name(!targets.classes(example).empty());
  return join_classes(targets.classes(example), names);
}

std::string describe_targets(const Dataset& data) {
  const TargetKind kind = data.train.targets.kind();
  if (are_classes(kind)) return fmt::format("in {} classes", data.class_names.size());
  if (kind == TargetKind::Numbers) return "with numbers for " + quote_some(data.class_names);
  return fmt::format("with {} good ones to learn from", data.train.size() - class_counts(data.train, 1)[0]);
}

bool are_same_columns(const std::vector<std::string>& a, const std::vector<std::string>& b) {
  return a == b || (a.size() == 1 && b.size() == 1 && (a[0] == kUnnamedColumn || b[0] == kUnnamedColumn));
}

std::string quote_some(const std::vector<std::string>& names) {
  constexpr size_t kShown = 5;
  std::string text;
  for (size_t i = 0; i < std::min(names.size(), kShown); ++i)
    text += fmt::format("{}'{}'", i > 0 ? ", " : "", names[i]);
  return names.size() > kShown ? fmt::format("{} and {} more", text, names.size() - kShown) : text;
}

std::vector<std::string> read_label_lines(const std::string& path) {
  return label_lines(decode_text(read_file(path), path));
}

std::vector<std::string> label_lines(std::string_view text) {
  std::vector<std::string> names;
  for (std::string_view line : split_lines(text)) {
    std::string name = class_name(line);
    const bool quoted = name.size() > 2 && name.starts_with('"') && name.find('"', 1) == name.size() - 1;
    if (!name.empty()) names.push_back(quoted ? class_name(name.substr(1, name.size() - 2)) : name);
  }
  drop_line_numbers(names);
  return names;
}

LabelsFile read_labels_file(const std::string& path) {
  const std::vector<std::string> names = read_label_lines(path);
  if (names.empty()) fail("{}: names no class; it needs one name a line", path);
  std::set<std::string_view> seen;
  for (const std::string& name : names) {
    if (!seen.insert(name).second)
      fail("{}: names the class '{}' twice; give each class its own name", path, name);
  }
  return {path, names};
}

std::optional<LabelsFile> find_labels_file(const DataOptions& options, const std::string& folder) {
  if (is_given(options.config.labels_file)) return read_labels_file(options.config.labels_file.value_or(""));
  const std::string path = join_path(folder, "labels.txt");
  return is_file(path) ? std::optional(read_labels_file(path)) : std::nullopt;
}

std::optional<int> infer_label_offset(const std::set<int64_t>& used, std::optional<int64_t> classes) {
  // Labels that fit neither reading are reported later, and must not decide this.
  const auto first = used.lower_bound(0);
  const auto end = used.upper_bound(classes.value_or(kMaxClasses));
  if (first == end || *first == 0) return 0;
  const int64_t highest = *std::prev(end);
  if (highest == classes.value_or(std::distance(first, end))) return 1;
  return std::nullopt;
}

void fail_ambiguous_offset(const std::string& origin, const std::set<int64_t>& used) {
  fail(
      "{}: its {} labels lie between {} and {}, which does not show whether the first class is 0 or 1; give "
      "--label_offset 0 or --label_offset 1",
      origin, used.size(), *used.begin(), *used.rbegin());
}

DataSplit relabel(DataSplit split, const std::vector<std::string>& from, const std::vector<std::string>& to) {
  if (from == to) return split;
  if (split.targets.kind() == TargetKind::Numbers) {
    if (are_same_columns(from, to)) return split;
    fail("the data has the columns {}, and the model predicts {}; rename or reorder them", quote_some(from),
         quote_some(to));
  }
  const std::vector<int32_t> places = match_classes(from, to);
  std::set<std::string> unknown;
  std::optional<int64_t> first_unknown;
  Targets renumbered(split.targets.kind());
  for (int64_t i = 0; i < split.size(); ++i) {
    if (split.classes_of(i).empty()) {
      renumbered.add_copy(split.targets, i);
      continue;
    }
    std::vector<int32_t> classes;
    for (const int32_t label : split.classes_of(i)) {
      classes.push_back(places.at(label));
      if (classes.back() >= 0) continue;
      unknown.insert(from[label]);
      first_unknown = first_unknown.value_or(i);
    }
    renumbered.add_classes(std::move(classes));
  }
  split.targets = std::move(renumbered);
  if (first_unknown) {
    fail(
        "{}: the data has classes that the model lacks: {}; the model's {} are {}. Rename or remove them, or "
        "name all the classes in order with --labels_file",
        split.name(*first_unknown), quote_some(ordered_classes(unknown)), to.size(), quote_some(to));
  }
  return split;
}

}  // namespace resnet
