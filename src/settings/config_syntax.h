#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

/// The syntax of files of settings, which knows no setting.
namespace resnet {

struct ConfigEntry {
  std::string name;
  std::optional<std::string> value;  ///< nothing for null; a list's items with commas between them
  bool is_list = false;
  bool operator==(const ConfigEntry&) const = default;
};

/// In order, with any repeats. Throws a UsageError that names the line, where it is known.
std::vector<ConfigEntry> parse_entries(std::string_view text);

/// "a=1,b=2" as lines for `parse_entries`. A comma inside a value, as in 30,60,80, stays, and so does JSON.
std::string commas_to_lines(std::string text);

/// A line of YAML that `parse_entries` reads back exactly, whatever bytes the value holds.
std::string format_entry(const ConfigEntry& entry);

}  // namespace resnet
