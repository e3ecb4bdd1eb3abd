#pragma once

#include <optional>

#include "data/sources/lists/csv.h"

namespace resnet {

/// JSON as a table whose first row is the header. It may be lines of objects, an array of them, Label
/// Studio's export, or one object from files to labels. A list in a cell has semicolons between its items.
/// Nothing if the text is no JSON, and no rows if it is of another shape. Throws Error on a damaged line.
std::optional<std::vector<CsvRow>> parse_json_rows(std::string_view text, const std::string& path);

}  // namespace resnet
