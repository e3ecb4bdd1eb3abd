#pragma once

#include <string>

#include "core/json.h"

namespace resnet {

/// One line of JSON, in which a number that is not finite is null. Strings may hold any bytes, as file names
/// do: those that are not UTF-8 are read as Windows-1252.
std::string dump_json(OrderedJson json);

}  // namespace resnet
