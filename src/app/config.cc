#include "app/config.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/error.h"
#include "core/json.h"
#include "io/text.h"

namespace resnet {
namespace {

using Settings = std::map<std::string, std::string>;

Settings parse_json_settings(std::string_view text) {
  Settings settings;
  try {
    const Json object =
        Json::parse(text, [](int depth, Json::parse_event_t /*event*/, const Json& /*parsed*/) {
          if (depth > 2) fail_usage("settings cannot be nested");
          return true;
        });
    for (const auto& [name, value] : object.items()) {
      if (!value.is_null()) settings[name] = value.is_string() ? value.get<std::string>() : value.dump();
    }
  } catch (const Json::exception& error) {
    fail_usage("not valid JSON: {}", error.what());
  }
  return settings;
}

// Undoes the escapes of `quoted_value`. Any other backslash stands for itself.
std::string unescaped(std::string_view text) {
  std::string value;
  for (size_t i = 0; i < text.size(); ++i) {
    const std::string_view rest = text.substr(i);
    if (rest.starts_with("\\x") && rest.size() >= 4 &&
        rest.find_first_not_of("0123456789abcdefABCDEF", 2) >= 4) {
      value += static_cast<char>(std::stoi(std::string(rest.substr(2, 2)), nullptr, 16));
      i += 3;
    } else {
      if (rest.starts_with("\\\\") || rest.starts_with("\\\"")) ++i;
      value += text[i];
    }
  }
  return value;
}

std::optional<std::string> parse_config_value(std::string_view text) {
  if (text.starts_with('"') || text.starts_with('\'')) {
    size_t end = 1;
    while (end < text.size() && text[end] != text[0]) end += text[0] == '"' && text[end] == '\\' ? 2 : 1;
    if (end >= text.size()) fail_usage("a quote is not closed");
    const std::string_view after = trim(text.substr(end + 1));
    if (!after.empty() && after[0] != '#') fail_usage("text follows the closing quote");
    return text[0] == '"' ? unescaped(text.substr(1, end - 1)) : std::string(text.substr(1, end - 1));
  }
  text = trim(text.substr(0, std::min(text.find(" #"), text.find("\t#"))));
  if (text.empty() || text[0] == '#' || text == "null" || text == "~") return std::nullopt;
  return std::string(text);
}

void parse_config_line(std::string_view line, Settings& settings) {
  if (line.empty() || line[0] == '#' || line == "---") return;
  const bool as_flag = line.starts_with("--");
  if (as_flag) line.remove_prefix(2);
  const size_t separator = line.find_first_of(as_flag ? "= " : ":=");
  if (separator == std::string_view::npos) {
    if (!as_flag) fail_usage("expected `name: value`");
    settings[std::string(line)] = "true";
  } else if (auto value = parse_config_value(trim(line.substr(separator + 1)))) {
    settings[std::string(trim(line.substr(0, separator)))] = *value;
  }
}

std::string quoted_value(const std::string& value) {
  const auto plain = [](char c) {
    return std::isalnum(static_cast<uint8_t>(c)) != 0 || std::strchr("_./+-,", c);
  };
  if (!value.empty() && value != "null" && std::ranges::all_of(value, plain)) return value;
  std::string escaped;
  for (char c : value) {
    if (c == '"' || c == '\\') escaped += '\\';
    escaped += c;
  }
  return '"' + printable(escaped) + '"';
}

}  // namespace

Settings parse_config(std::string_view text) {
  const std::string decoded = decode_text(text);
  if (trim(decoded).starts_with('{')) return parse_json_settings(decoded);
  Settings settings;
  int number = 0;
  for (std::string_view line : split_lines(decoded)) {
    ++number;
    try {
      parse_config_line(trim(line), settings);
    } catch (const UsageError& error) {
      fail_usage("line {}: {}", number, error.what());
    }
  }
  return settings;
}

std::string commas_to_lines(std::string text) {
  if (trim(text).starts_with('{')) return text;
  for (size_t comma = text.find(','); comma != std::string::npos; comma = text.find(',', comma + 1)) {
    if (text.find_first_of("=:", comma) < text.find(',', comma + 1)) text[comma] = '\n';
  }
  return text;
}

std::string format_config(const Settings& settings) {
  std::string text;
  for (const auto& [name, value] : settings) text += fmt::format("{}: {}\n", name, quoted_value(value));
  return text;
}

}  // namespace resnet
