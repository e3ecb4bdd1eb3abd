#include "io/spreadsheet.h"

#include <algorithm>

#include "io/text.h"

namespace resnet {
namespace {

/// Apostrophes of the text's own are looked past, so that the guard can be told from them.
bool needs_guard(std::string_view text) {
  const std::string_view start = trim(text.substr(std::min(text.find_first_not_of('\''), text.size())));
  return std::ranges::any_of(
      std::initializer_list<std::string_view>{"=", "+", "-", "@", "＝", "＋", "－", "＠"},
      [&](std::string_view sign) { return start.starts_with(sign); });
}

}  // namespace

std::string_view without_formula_guard(std::string_view cell) {
  return cell.starts_with('\'') && needs_guard(cell) ? cell.substr(1) : cell;
}

std::string csv_text(std::string_view bytes) {
  const std::string text = printable(bytes);
  std::string field = needs_guard(text) ? "\"'" : "\"";
  for (char c : text) field.append(c == '"' ? 2 : 1, c);
  return field + '"';
}

}  // namespace resnet
