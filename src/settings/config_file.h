#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "settings/config_syntax.h"
#include "settings/stored_settings.h"

/// Files of settings: those that people write for --config, and a run's own settings.yaml.
namespace resnet {

inline constexpr int64_t kMaxConfigBytes = 1 << 20;
/// The last line of a run's settings.yaml.
inline constexpr std::string_view kSettingsSignature =
    "# Written by resnet train. --config reads this file.\n";

/// The entries of a file of YAML or JSON, in any encoding that `decode_text` reads. Throws UsageError.
std::vector<ConfigEntry> parse_config(std::string_view bytes);

/// The result has the names that `list` gives the entries. A value of null sets nothing. Throws a UsageError
/// on a name that is unknown or repeated, and on a list where one value belongs.
StoredSettings read_config(const std::vector<ConfigEntry>& entries, SettingList& list);

/// YAML that those two read back exactly, but for the settings that `list` marks as outputs.
std::string format_config(const StoredSettings& settings, SettingList& list);

}  // namespace resnet
