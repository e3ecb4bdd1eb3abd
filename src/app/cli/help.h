#pragma once

#include <string_view>

#include "settings/setting.h"

namespace resnet {

/// Prints a command's prominent flags, or `all` of them under their headings. The man page and the shell's
/// completion are made from this text.
void print_help(SettingList& flags, std::string_view usage, std::string_view summary, bool all);

}  // namespace resnet
