#include "settings/config_syntax.h"

#include <fmt/format.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <sstream>
#include <utility>

#include "core/error.h"
#include "core/json.h"
#include "io/text.h"

namespace resnet {
namespace {

constexpr std::string_view kBinaryTag = "tag:yaml.org,2002:binary";
constexpr std::string_view kNameCharacters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";

[[noreturn]] void refuse_nesting(std::string_view name) {
  fail_usage("settings cannot be nested, as under '{}'; give each by its own name, at the top", name);
}

std::string yaml_scalar(const std::string& value) {
  const auto is_plain = [](char c) {
    return kNameCharacters.find(c) != std::string_view::npos || c == '.' || c == '/' || c == '+' || c == ',';
  };
  YAML::Emitter yaml;
  if (printable(value) != value) {
    yaml << YAML::Binary(reinterpret_cast<const unsigned char*>(value.data()), value.size());
  } else if (std::ranges::all_of(value, is_plain)) {
    yaml << value;
  } else {
    yaml << YAML::SingleQuoted << value;
  }
  return yaml.c_str();
}

// What follows rewrites as YAML the lines that release 0.1 took and that are no YAML, or mean something else
// there. That release also wrote such lines into settings.yaml.

// In double quotes, \xNN is a byte and no code point, and a backslash that escapes nothing stands for itself.
// Moves `text` past the closing quote.
std::string take_double_quoted(std::string_view& text) {
  constexpr int kHex = 16;
  constexpr size_t kByteEscapeLength = 4;
  std::string bytes;
  text.remove_prefix(1);
  while (!text.starts_with('"')) {
    if (text.empty()) fail_usage("a quote is not closed");
    const bool escapes_byte = text.starts_with("\\x") && text.size() >= kByteEscapeLength;
    if (const auto byte = escapes_byte ? parse_integer(text.substr(2, 2), kHex) : std::nullopt) {
      bytes += static_cast<char>(*byte);
      text.remove_prefix(kByteEscapeLength);
      continue;
    }
    if (text.starts_with("\\\\") || text.starts_with("\\\"")) text.remove_prefix(1);
    bytes += text.front();
    text.remove_prefix(1);
  }
  text.remove_prefix(1);
  return bytes;
}

// Empty for null. A value without quotes is text, even a pattern such as *.tfrecord or [ab]*.tfrecord.
std::string value_as_yaml(std::string_view value) {
  if (value.starts_with('"')) {
    const std::string bytes = take_double_quoted(value);
    if (!value.empty() && !trim(value).starts_with('#')) fail_usage("text follows the closing quote");
    return yaml_scalar(bytes);
  }
  if (value.starts_with('\'')) {
    // yaml-cpp would read on to the end of the file.
    if (value.find('\'', 1) == std::string_view::npos) fail_usage("a quote is not closed");
    return std::string(value);
  }
  const std::string_view bare = trim(value.substr(0, std::min(value.find(" #"), value.find("\t#"))));
  if (bare.empty() || bare.starts_with('#') || bare == "null" || bare == "~") return {};
  const auto opens = [&](char open, char close) {
    return bare.starts_with(open) && (bare.ends_with(close) || bare.ends_with(',') || bare.size() == 1);
  };
  const bool is_yaml = opens('[', ']') || opens('{', '}') || bare.starts_with("!!binary ");
  return is_yaml ? std::string(value) : yaml_scalar(std::string(bare));
}

struct SettingLine {
  size_t indent = 0;
  std::string_view name;
  std::string yaml_value;
};

// `name: value`, `name:value`, `name=value`, `--name=value`, `--name value` or `--name`.
std::optional<SettingLine> setting_line(std::string_view line) {
  std::string_view rest = trim(line);
  const bool is_flag = rest.starts_with("--");
  if (is_flag) rest.remove_prefix(2);
  const std::string_view name = rest.substr(0, rest.find_first_not_of(kNameCharacters));
  rest = trim(rest.substr(name.size()));
  const bool has_separator = rest.starts_with('=') || (!is_flag && rest.starts_with(':'));
  if (name.empty() || name.starts_with('-') || !(is_flag || has_separator)) return std::nullopt;
  if (has_separator) {
    rest = trim(rest.substr(1));
  } else if (rest.empty()) {
    rest = "true";
  }
  return SettingLine{line.find_first_not_of(" \t"), name, value_as_yaml(rest)};
}

// Indenting means nothing, unless it puts a setting under a name that has no value.
std::string as_yaml(std::string_view text) {
  std::string yaml;
  std::optional<SettingLine> previous;
  int number = 0;
  for (const std::string_view line : split_lines(text)) {
    ++number;
    try {
      const std::optional<SettingLine> setting = setting_line(line);
      yaml +=
          setting ? fmt::format("{}: {}\n", setting->name, setting->yaml_value) : fmt::format("{}\n", line);
      if (!setting) continue;
      if (previous && previous->yaml_value.empty() && setting->indent > previous->indent)
        refuse_nesting(previous->name);
      previous = setting;
    } catch (const UsageError& error) {
      fail_usage("line {}: {}", number, error.what());
    }
  }
  return yaml;
}

std::string scalar_text(const YAML::Node& node, const std::string& name) {
  if (!node.IsScalar()) refuse_nesting(name);
  if (node.Tag() != kBinaryTag) return node.Scalar();
  const std::vector<unsigned char> bytes = YAML::DecodeBase64(node.Scalar());
  return {bytes.begin(), bytes.end()};
}

ConfigEntry yaml_entry(const std::string& name, const YAML::Node& value) {
  if (value.IsNull()) return {name};
  if (!value.IsSequence()) return {name, scalar_text(value, name)};
  std::vector<std::string> items;
  for (const YAML::Node& item : value) items.push_back(scalar_text(item, name));
  return {name, fmt::format("{}", fmt::join(items, ",")), true};
}

/// At a comma outside any list, yaml-cpp finds the same empty document for ever. This hears of the second.
class StrayCommaGuard : public YAML::EventHandler {
 public:
  void OnDocumentStart(const YAML::Mark& mark) override {
    if (std::exchange(last_start_, mark.pos) == mark.pos) throw YAML::ParserException(mark, "a stray comma");
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark&, YAML::anchor_t) override {}
  void OnAlias(const YAML::Mark&, YAML::anchor_t) override {}
  void OnScalar(const YAML::Mark&, const std::string&, YAML::anchor_t, const std::string&) override {}
  void OnSequenceStart(const YAML::Mark&, const std::string&, YAML::anchor_t,
                       YAML::EmitterStyle::value) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(const YAML::Mark&, const std::string&, YAML::anchor_t, YAML::EmitterStyle::value) override {
  }
  void OnMapEnd() override {}

 private:
  int last_start_ = -1;
};

std::vector<YAML::Node> yaml_documents(const std::string& yaml) {
  std::istringstream stream(yaml);
  YAML::Parser parser(stream);
  StrayCommaGuard guard;
  while (parser.HandleNextDocument(guard)) {
  }
  return YAML::LoadAll(yaml);
}

std::vector<ConfigEntry> yaml_entries(std::string_view text) {
  const std::string yaml = as_yaml(text);
  const auto line_of = [](const YAML::Mark& mark) { return mark.line + 1; };
  std::vector<ConfigEntry> entries;
  try {
    for (const YAML::Node& document : yaml_documents(yaml)) {
      if (!document.IsMap() && !document.IsNull())
        fail_usage("line {}: expected `name: value`", line_of(document.Mark()));
      for (const auto& pair : document)
        entries.push_back(yaml_entry(pair.first.as<std::string>(), pair.second));
    }
  } catch (const YAML::Exception& error) {
    fail_usage("line {}: not valid YAML: {}", line_of(error.mark), error.msg);
  }
  return entries;
}

// The parser's callback sees every key, where its result would hold only the last of a name.
std::vector<ConfigEntry> json_entries(std::string_view text) {
  using Event = Json::parse_event_t;
  std::vector<ConfigEntry> entries;
  const auto collect = [&](int depth, Event event, const Json& parsed) {
    if (depth == 0) return true;
    if (event == Event::key) entries.push_back({parsed.get<std::string>()});
    ConfigEntry& entry = entries.back();
    if (event == Event::object_start || (event == Event::array_start && depth > 1))
      refuse_nesting(entry.name);
    if (event == Event::array_start) entry = {entry.name, "", true};
    if (event != Event::value || parsed.is_null()) return true;
    const std::string before = entry.value.value_or("");
    entry.value = before + (before.empty() ? "" : ",") +
                  (parsed.is_string() ? parsed.get<std::string>() : parsed.dump());
    return true;
  };
  try {
    const Json checked = Json::parse(text, collect);
  } catch (const Json::exception& error) {
    fail_usage("not valid JSON: {}", error.what());
  }
  return entries;
}

}  // namespace

std::vector<ConfigEntry> parse_entries(std::string_view text) {
  const std::string decoded = decode_text(text);
  const std::string_view content = trim(decoded);
  return content.starts_with('{') ? json_entries(content) : yaml_entries(decoded);
}

std::string commas_to_lines(std::string text) {
  if (trim(text).starts_with('{')) return text;
  for (size_t comma = text.find(','); comma != std::string::npos; comma = text.find(',', comma + 1)) {
    const bool name_follows = text.find_first_of("=:", comma) < text.find(',', comma + 1);
    if (name_follows) text[comma] = '\n';
  }
  return text;
}

std::string format_entry(const ConfigEntry& entry) {
  const std::string value = entry.value.value_or("");
  if (!entry.is_list) return fmt::format("{}: {}\n", entry.name, yaml_scalar(value));
  std::string lines = entry.name + (value.empty() ? ": []\n" : ":\n");
  for (const std::string& item : split_list(value)) lines += fmt::format("  - {}\n", yaml_scalar(item));
  return lines;
}

}  // namespace resnet
