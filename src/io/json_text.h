#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

/// Writing JSON, without the cost of a parser's header.
namespace resnet {

/// A JSON string. Bytes that are not UTF-8 are read as Windows-1252.
std::string json_string(std::string_view text);
/// The shortest text that reads back as `value`, or null if it is not finite.
std::string json_number(double value);
/// `items` are JSON already.
std::string json_array(const std::vector<std::string>& items);

/// Builds one line of JSON, in the order given.
class JsonObject {
 public:
  JsonObject& text(std::string_view key, std::string_view value) { return raw(key, json_string(value)); }
  JsonObject& number(std::string_view key, double value) { return raw(key, json_number(value)); }
  JsonObject& integer(std::string_view key, int64_t value) { return raw(key, std::to_string(value)); }
  JsonObject& boolean(std::string_view key, bool value) { return raw(key, value ? "true" : "false"); }
  /// `json` is JSON already.
  JsonObject& raw(std::string_view key, std::string_view json);
  std::string str() const { return "{" + members_ + "}"; }

 private:
  std::string members_;
};

}  // namespace resnet
