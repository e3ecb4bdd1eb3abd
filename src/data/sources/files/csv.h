#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace resnet {

struct CsvRow {
  int64_t line = 0;  ///< where it begins, from 1
  /// Unquoted and trimmed, up to the last that is not empty.
  std::vector<std::string> cells;
};

/// RFC 4180 in UTF-8, forgiving any line end, spaces around quotes, and stray quotes, which stay in their
/// cell. Blank rows are left out. With a space as the delimiter, a row is split only at its last spaces,
/// since paths hold spaces too.
std::vector<CsvRow> parse_csv(std::string_view text, char delimiter);

}  // namespace resnet
