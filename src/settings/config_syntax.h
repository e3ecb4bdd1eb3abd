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

/// Reads flat YAML or a JSON object, in UTF-8. The entries are in order, with any repeats. Throws a
/// UsageError that names the line, where it is known.
std::vector<ConfigEntry> parse_entries(std::string_view text);

/// "a=1,b=2" as lines of YAML. A comma inside a value, as in 30,60,80, stays. Text that does not begin with
/// `name=`, such as JSON, comes back as it is.
std::string commas_to_lines(std::string_view text);

/// A line of YAML that `parse_entries` reads back exactly, whatever bytes the value holds.
std::string format_entry(const ConfigEntry& entry);

}  // namespace resnet
