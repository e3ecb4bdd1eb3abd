#include "runtime/names/class_list.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "core/error.h"
#include "data/classes.h"
#include "io/file.h"
#include "io/text.h"

namespace resnet {
namespace {

constexpr const char* kFlag = "--classes";
/// With the space, so that 16:9 is a name.
constexpr std::string_view kBeforeDescription = ": ";
constexpr int64_t kMostFileBytes = 64 << 20;

bool has_ending(std::string_view path, std::initializer_list<std::string_view> endings) {
  return std::ranges::any_of(endings, [&](std::string_view end) { return lower_ascii(path).ends_with(end); });
}

bool looks_like_a_path(std::string_view text) {
  const bool is_one_item = text.find(',') == std::string_view::npos;
  return has_ending(text, {".txt", ".csv"}) || (is_one_item && text.find_first_of("/.") != std::string::npos);
}

/// Elsewhere Windows-1252 is presumed. Here the words are all that the model has, so a wrong guess at their
/// encoding would change its answers.
std::string decoded(std::string_view bytes, const std::string& origin) {
  if (!is_unicode(bytes))
    fail("{}: is neither UTF-8 nor UTF-16, so its words could be misread; save it as UTF-8", origin);
  return decode_text(bytes, origin);
}

/// A row of a table, or a line of JSON, would pass for a name.
void refuse_table(const std::string& path, const std::vector<std::string>& lines) {
  const char* separators = has_ending(path, {".csv", ".json"}) ? ",;\t" : "\t";
  for (const std::string& line : lines) {
    if (line.find_first_of(separators) == std::string::npos) continue;
    fail("{}: '{}' has several columns; use a text file with NAME or 'NAME: DESCRIPTION' on each line", path,
         printable(line));
  }
}

std::vector<std::string> items_in_file(const std::string& path) {
  if (is_folder(path))
    fail_usage("{}: is a folder; --classes takes names such as daisy,tulip, or a file of them", path);
  std::vector<std::string> lines = label_lines(decoded(read_file(path, kMostFileBytes), path));
  refuse_table(path, lines);
  return lines;
}

std::vector<std::string> items_in_text(const std::string& text) {
  if (!is_unicode(text)) fail_usage("--classes is not UTF-8; set the terminal to that, or use a file in it");
  std::vector<std::string> items;
  if (text.find('\n') != std::string::npos) {
    for (const std::string_view line : split_lines(text)) items.emplace_back(line);
    return items;
  }
  if (looks_like_a_path(text))
    fail("{}: no such file; --classes takes a file of names, or names such as daisy,tulip", text);
  for (const auto item : std::views::split(text, ',')) items.emplace_back(item.begin(), item.end());
  return items;
}

NamedClass parse_item(const std::string& item) {
  const std::string padded = item + " ";  // so that a last colon is seen too
  const size_t colon = padded.find(kBeforeDescription);
  if (colon == std::string::npos) return {class_name(item), ""};
  return {class_name(padded.substr(0, colon)), class_name(padded.substr(colon + kBeforeDescription.size()))};
}

void require_distinct_names(const std::vector<NamedClass>& classes, const std::string& origin) {
  std::set<std::string> seen;
  for (const NamedClass& each : classes) {
    if (each.name.empty())
      fail_usage("{}: class {} has no name; give it one, or remove it", origin, seen.size() + 1);
    if (!seen.insert(each.name).second)
      fail_usage("{}: names the class '{}' twice; give each class its own name", origin,
                 printable(each.name));
  }
}

}  // namespace

std::vector<NamedClass> parse_classes(const std::string& setting) {
  const bool is_path = file_info(setting).has_value();
  const std::string origin = is_path ? setting : kFlag;
  std::vector<NamedClass> classes;
  for (const std::string& item : is_path ? items_in_file(setting) : items_in_text(setting))
    classes.push_back(parse_item(item));
  require_distinct_names(classes, origin);
  if (classes.size() < 2) {
    fail_usage("{}: names {}, and a classifier chooses among two or more; name the others too, {}", origin,
               classes.empty() ? "no class" : fmt::format("only the class '{}'", printable(classes[0].name)),
               is_path ? "one on each line" : "as in daisy,tulip");
  }
  return classes;
}

}  // namespace resnet
