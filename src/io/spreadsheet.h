#pragma once

#include <string>
#include <string_view>

namespace resnet {

/// Any bytes as a quoted cell of a CSV file. An apostrophe goes before what a spreadsheet would run as a
/// formula.
std::string csv_text(std::string_view bytes);

/// A cell without the apostrophe that `csv_text` has put there.
std::string_view without_formula_guard(std::string_view cell);

}  // namespace resnet
