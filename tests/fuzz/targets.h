#pragma once

#include <map>
#include <string>
#include <string_view>

namespace resnet {

/// Hands any bytes to one of our parsers. It may throw Error; another exception or a crash is a finding.
using FuzzTarget = void (*)(std::string_view bytes);
const std::map<std::string, FuzzTarget>& fuzz_targets();

}  // namespace resnet
