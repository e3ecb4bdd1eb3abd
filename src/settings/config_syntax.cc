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

std::string nesting_problem(std::string_view name) {
  return fmt::format("settings cannot be nested, as under '{}'; give each by its own name, at the top", name);
}

/// Whether `text` could name a setting.
bool is_name(std::string_view text) {
  return !text.empty() && !text.starts_with('-') &&
         text.find_first_not_of(kNameCharacters) == std::string_view::npos;
}

void add_value(ConfigEntry& entry, const std::string& value) {
  const std::string before = entry.value.value_or("");
  entry.value = before.empty() ? value : before + "," + value;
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

/// Hears yaml-cpp's parser. Its tree of nodes would not do: `Load` passes over all but the first document,
/// and `LoadAll` never returns from a stray comma.
class EntryCollector : public YAML::EventHandler {
 public:
  std::vector<ConfigEntry> entries;

  void OnDocumentStart(const YAML::Mark& mark) override {
    const bool has_not_moved = std::exchange(document_start_, mark.pos) == mark.pos;
    if (has_not_moved) refuse(mark, kExpectedSetting);
  }
  void OnDocumentEnd() override {}

  void OnMapStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t,
                  YAML::EmitterStyle::value) override {
    if (next_ != Next::Document) refuse_collection(mark);
    next_ = Next::Name;
  }
  void OnMapEnd() override { next_ = Next::Document; }

  void OnSequenceStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t,
                       YAML::EmitterStyle::value) override {
    if (next_ != Next::Value) refuse_collection(mark);
    entries.back().value = "";
    entries.back().is_list = true;
    next_ = Next::Item;
  }
  void OnSequenceEnd() override { next_ = Next::Name; }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t,
                const std::string& text) override {
    if (expects_value()) {
      add_value(entries.back(), tag == kBinaryTag ? decode_binary(mark, text) : text);
      if (next_ == Next::Value) next_ = Next::Name;
    } else if (next_ == Next::Name && is_name(text)) {
      entries.push_back({text});
      next_ = Next::Value;
    } else {
      refuse(mark, kExpectedSetting);
    }
  }
  void OnNull(const YAML::Mark& mark, YAML::anchor_t) override {
    if (next_ == Next::Name) refuse(mark, kExpectedSetting);
    if (next_ == Next::Item) refuse(mark, "an item of the list is empty; fill it in, or delete it");
    if (next_ == Next::Value) next_ = Next::Name;
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t) override {
    refuse(mark, "an alias cannot stand for a value; write the value out");
  }

 private:
  enum class Next { Document, Name, Value, Item };
  static constexpr std::string_view kExpectedSetting =
      "expected `name: value`; give each setting so on a line of its own, with no dashes before it and a "
      "space after the colon";

  bool expects_value() const { return next_ == Next::Value || next_ == Next::Item; }

  [[noreturn]] static void refuse(const YAML::Mark& mark, std::string_view problem) {
    fail_usage("line {}: {}", mark.line + 1, problem);
  }
  [[noreturn]] void refuse_collection(const YAML::Mark& mark) const {
    if (expects_value()) refuse(mark, nesting_problem(entries.back().name));
    refuse(mark, kExpectedSetting);
  }
  static std::string decode_binary(const YAML::Mark& mark, const std::string& text) {
    const std::optional<std::string> bytes = from_base64(text);
    if (!bytes) refuse(mark, "what follows !!binary is not base64; write the value as text");
    return *bytes;
  }

  Next next_ = Next::Document;
  int document_start_ = -1;
};

std::vector<ConfigEntry> yaml_entries(std::string_view text) {
  // Before a last line break, yaml-cpp would not notice that a quote is still open.
  std::istringstream stream(std::string(text.substr(0, text.find_last_not_of(" \t\r\n") + 1)));
  EntryCollector collector;
  try {
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(collector)) {
    }
  } catch (const YAML::Exception& error) {
    fail_usage(
        "line {}: not valid YAML: {}; write each setting as `name: value`, close every quote, and put a "
        "value "
        "with * [ : or \\ in single quotes",
        error.mark.line + 1, error.msg);
  }
  return std::move(collector.entries);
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
      fail_usage("{}", nesting_problem(entry.name));
    if (event == Event::array_start) entry = {entry.name, "", true};
    if (event == Event::value && !parsed.is_null())
      add_value(entry, parsed.is_string() ? parsed.get<std::string>() : parsed.dump());
    return true;
  };
  try {
    const Json checked = Json::parse(text, collect);
  } catch (const Json::exception& error) {
    fail_usage("not valid JSON: {}", error.what());
  }
  return entries;
}

/// The name in "name=value". Nothing if `text` does not begin so.
std::optional<std::string_view> assigned_name(std::string_view text) {
  const size_t equals = text.find('=');
  const std::string_view name = trim(text.substr(0, equals));
  return equals != std::string_view::npos && is_name(name) ? std::optional(name) : std::nullopt;
}

/// A value is plain text, even *.tfrecord, unless it is quoted, a list or null.
std::string override_as_yaml(std::string_view value) {
  const bool is_quoted = value.starts_with('"') || value.starts_with('\'');
  const bool is_list = value.starts_with('[') && value.ends_with(']');
  const bool is_null = value.empty() || value == "null";
  return is_quoted || is_list || is_null ? std::string(value) : yaml_scalar(std::string(value));
}

}  // namespace

std::vector<ConfigEntry> parse_entries(std::string_view text) {
  return trim(text).starts_with('{') ? json_entries(text) : yaml_entries(text);
}

std::string commas_to_lines(std::string_view text) {
  if (!assigned_name(text)) return std::string(text);
  std::string yaml;
  while (const std::optional<std::string_view> name = assigned_name(text)) {
    text.remove_prefix(text.find('=') + 1);
    size_t end = text.find(',');
    while (end != std::string_view::npos && !assigned_name(text.substr(end + 1)))
      end = text.find(',', end + 1);
    yaml += fmt::format("{}: {}\n", *name, override_as_yaml(trim(text.substr(0, end))));
    text = end == std::string_view::npos ? "" : text.substr(end + 1);
  }
  return yaml;
}

std::string format_entry(const ConfigEntry& entry) {
  const std::string value = entry.value.value_or("");
  if (!entry.is_list) return fmt::format("{}: {}\n", entry.name, yaml_scalar(value));
  std::string lines = entry.name + (value.empty() ? ": []\n" : ":\n");
  for (const std::string& item : split_list(value)) lines += fmt::format("  - {}\n", yaml_scalar(item));
  return lines;
}

}  // namespace resnet
