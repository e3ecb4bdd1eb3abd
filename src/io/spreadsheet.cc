#include "io/spreadsheet.h"

#include <algorithm>

#include "io/text.h"

namespace resnet {

std::string csv_text(std::string_view bytes) {
  const std::string text = printable(bytes);
  const std::string_view start = trim(text);
  const bool formula =
      std::ranges::any_of(std::initializer_list<std::string_view>{"=", "+", "-", "@", "＝", "＋", "－", "＠"},
                          [&](std::string_view sign) { return start.starts_with(sign); });
  std::string field = formula ? "\"'" : "\"";
  for (char c : text) field.append(c == '"' ? 2 : 1, c);
  return field + '"';
}

}  // namespace resnet
