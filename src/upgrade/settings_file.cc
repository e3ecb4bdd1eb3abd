// The first release's settings.yaml is not quite YAML, and does not say which settings were derived.
#include "upgrade/settings_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "io/text.h"

namespace resnet {
namespace {

bool is_of_first_release(std::string_view text) {
  const auto has = [&](std::string_view part) { return text.find(part) != std::string_view::npos; };
  return has("# Written by resnet train. --config reads this file.") && !has("derived_settings:");
}

// Between its double quotes, \xNN is a byte. YAML would take it for a code point.
std::string unescape(std::string_view text) {
  constexpr int kHex = 16;
  std::string bytes;
  while (!text.empty()) {
    const std::string_view digits = text.starts_with("\\x") ? text.substr(2, 2) : "";
    if (const std::optional<int64_t> byte = parse_integer(digits, kHex)) {
      bytes += static_cast<char>(*byte);
      text.remove_prefix(2 + digits.size());
      continue;
    }
    if (text.starts_with("\\\\") || text.starts_with("\\\"")) text.remove_prefix(1);
    bytes += text.front();
    text.remove_prefix(1);
  }
  return bytes;
}

// It wrote these without quotes, even where YAML needs them, as for a column that is named NULL.
bool is_bare_text(std::string_view value) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_./+-,").find(c) != std::string_view::npos;
  };
  return !value.empty() && value != "null" && std::ranges::all_of(value, is_plain);
}

/// A line that someone has since added in another form stays as it is.
std::string upgrade_line(std::string_view line) {
  constexpr std::string_view kSeparator = ": ";
  const size_t separator = line.find(kSeparator);
  if (separator == std::string_view::npos) return std::string(line);
  const std::string_view name = line.substr(0, separator);
  const std::string_view value = line.substr(separator + kSeparator.size());
  if (is_bare_text(value)) return fmt::format("{}: '{}'", name, value);
  const bool is_quoted = value.starts_with('"') && value.ends_with('"');
  if (!is_quoted) return std::string(line);
  return fmt::format("{}: !!binary '{}'", name, base64(unescape(value.substr(1, value.size() - 2))));
}

}  // namespace

std::string upgrade_settings_file(std::string text) {
  if (!is_of_first_release(text)) return text;
  std::string yaml;
  for (const std::string_view line : split_lines(text)) yaml += upgrade_line(line) + "\n";
  // These two would contradict a new batch size or depth. The rest count as asked for.
  return yaml + "derived_settings: [micro_batch_size, stages]\n";
}

}  // namespace resnet
