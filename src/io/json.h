#pragma once

#include <string>

#include "core/json.h"

namespace resnet {

/// One line of JSON, in which a number that is not finite is null. Strings may hold any bytes, as file names
/// do: those that are not UTF-8 are read as Windows-1252.
std::string dump_json(OrderedJson json);

/// The double that prints as `value` does. A float that is merely widened shows digits that it never had.
double shortest_double(float value);

}  // namespace resnet
