#pragma once

#include <string>

namespace resnet {

/// A run's settings.yaml, in UTF-8, as today's YAML with the same line numbers. Any other text comes back as
/// it is.
std::string upgrade_settings_file(std::string text);

}  // namespace resnet
