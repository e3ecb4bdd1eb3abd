#include "io/json_text.h"

#include <fmt/core.h>

#include <cmath>

#include "io/text.h"

namespace resnet {

std::string json_string(std::string_view text) {
  std::string json = "\"";
  for (char c : to_utf8(text)) {
    if (c == '"' || c == '\\') json += '\\';
    json +=
        static_cast<uint8_t>(c) < 0x20 || c == 0x7F ? fmt::format("\\u{:04x}", int{c}) : std::string(1, c);
  }
  return json + '"';
}

std::string json_number(double value) { return std::isfinite(value) ? fmt::format("{}", value) : "null"; }

std::string json_array(const std::vector<std::string>& items) {
  std::string json;
  for (const std::string& item : items) json += (json.empty() ? "" : ", ") + item;
  return "[" + json + "]";
}

JsonObject& JsonObject::raw(std::string_view key, std::string_view json) {
  members_ += fmt::format("{}{}: {}", members_.empty() ? "" : ", ", json_string(key), json);
  return *this;
}

}  // namespace resnet
