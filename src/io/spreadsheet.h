#pragma once

#include <string>
#include <string_view>

namespace resnet {

/// Any bytes as a quoted cell of a CSV file. An apostrophe goes before what a spreadsheet would run as a
/// formula.
std::string csv_text(std::string_view bytes);

}  // namespace resnet
