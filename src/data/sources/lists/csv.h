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

enum class Delimiter {
  Comma,
  Semicolon,
  Tab,
  Bar,
  Spaces,     ///< two or more, as in columns that are lined up
  LastSpace,  ///< Caffe's, since paths hold spaces too
  EverySpace,
};
/// The likeliest first.
inline constexpr Delimiter kDelimiters[] = {Delimiter::Comma,     Delimiter::Semicolon, Delimiter::Tab,
                                            Delimiter::Bar,       Delimiter::Spaces,    Delimiter::LastSpace,
                                            Delimiter::EverySpace};

/// RFC 4180 in UTF-8, forgiving any line end and spaces around quotes. Blank rows are left out. Where spaces
/// delimit, quotes are text. Throws UnreadableText, which names `origin` and the line, at a stray quote.
std::vector<CsvRow> parse_csv(std::string_view text, Delimiter delimiter, std::string_view origin);

}  // namespace resnet
