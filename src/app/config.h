#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace resnet {

inline constexpr int64_t kMaxConfigBytes = 1 << 20;

/// Reads flat settings: YAML's `name: value` lines, `name=value` or `--name=value` lines, or a JSON object.
/// A value of null sets nothing. Throws a UsageError that names the line.
std::map<std::string, std::string> parse_config(std::string_view text);

/// "a=1,b=2" as lines for `parse_config`. A comma inside a value, as in 30,60,80, stays, and so does JSON.
std::string commas_to_lines(std::string text);

/// YAML that `parse_config` reads back exactly.
std::string format_config(const std::map<std::string, std::string>& settings);

}  // namespace resnet
