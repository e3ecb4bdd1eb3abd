#include "data/sources/lists/numbers.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>
#include <string>

#include "core/error.h"
#include "data/sources/lists/label_text.h"
#include "io/text.h"

namespace resnet {
namespace {

constexpr int kPointStyle = 0, kCommaStyle = 1;
constexpr std::array<char, 2> kDecimalMarks = {'.', ','};

struct Reading {
  float value = 0;
  bool groups_thousands = false;
};

/// Such as "1,234,567", without a sign or decimals.
bool are_thousands(std::string_view digits, char mark) {
  constexpr size_t kPeriod = 4;  // a mark and three digits
  for (size_t i = 0; i < digits.size(); ++i) {
    const bool is_digit = digits[i] >= '0' && digits[i] <= '9';
    if ((digits.size() - i) % kPeriod == 0 ? digits[i] != mark : !is_digit) return false;
  }
  return digits[0] != mark && digits[0] != '0';
}

std::optional<Reading> reading_in(int style, std::string_view cell) {
  constexpr std::string_view kTypographicMinus = "−";
  const char decimal_mark = kDecimalMarks.at(style), thousands_mark = kDecimalMarks.at(1 - style);
  const bool is_negative = cell.starts_with('-') || cell.starts_with(kTypographicMinus);
  if (is_negative || cell.starts_with('+'))
    cell.remove_prefix(cell.starts_with(kTypographicMinus) ? kTypographicMinus.size() : 1);

  std::string whole(cell.substr(0, cell.find(decimal_mark))), rest(cell.substr(whole.size()));
  const bool groups_thousands = whole.find(thousands_mark) != std::string::npos;
  if (groups_thousands && !are_thousands(whole, thousands_mark)) return std::nullopt;
  std::erase(whole, thousands_mark);
  if (!rest.empty()) rest[0] = '.';

  const std::string text = whole + rest;
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const auto number = static_cast<float>(is_negative ? 0 - value : value);
  if (error != std::errc() || *end != '\0' || text.starts_with('-') || !std::isfinite(number))
    return std::nullopt;
  return Reading{number, groups_thousands};
}

}  // namespace

void NumberReader::learn_from(std::string_view cell) {
  for (const int style : {kPointStyle, kCommaStyle}) {
    const std::optional<Reading> reading = reading_in(style, cell);
    if (!reading || reading_in(1 - style, cell)) continue;
    styles_.at(style).is_seen = true;
    styles_.at(style).groups_thousands |= reading->groups_thousands;
  }
}

float NumberReader::read(std::string_view cell) const {
  if (cell.empty() || is_no_label(cell)) return NAN;
  const int own = cell.find(',') == std::string_view::npos ? kPointStyle : kCommaStyle, other = 1 - own;
  const std::optional<Reading> as_own = reading_in(own, cell), as_other = reading_in(other, cell);
  if (!as_own && !as_other)
    fail("'{}' is no number; write one without a unit, or leave the cell empty", printable(cell));
  if (!as_own || !as_other || as_own->value == as_other->value)
    return (as_own ? as_own : as_other).value().value;

  const bool own_is_plausible = own == kPointStyle || styles_.at(own).is_seen;
  if (own_is_plausible && !styles_.at(other).is_seen) return as_own->value;
  if (styles_.at(other).groups_thousands && !styles_.at(own).is_seen) return as_other->value;
  fail("'{}' may mean {} or {}; write all the numbers with a decimal point, and no mark between thousands",
       cell, as_own->value, as_other->value);
}

bool is_fraction(std::string_view cell) {
  return std::ranges::any_of(std::array{kPointStyle, kCommaStyle}, [&](int style) {
    const std::optional<Reading> reading = reading_in(style, cell);
    return reading && reading->value != std::round(reading->value);
  });
}

}  // namespace resnet
