#include "settings/setting.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

#include "core/error.h"
#include "data/sources/layout.h"
#include "data/split.h"
#include "io/file.h"
#include "io/text.h"
#include "runtime/precision.h"

namespace resnet {
namespace {

using Spec = Setting::Spec;
using Kind = Setting::Kind;

template <class T>
constexpr bool kIsOptional = false;
template <class T>
constexpr bool kIsOptional<std::optional<T>> = true;

// Longest first.
constexpr std::pair<char, double> kSecondsInUnit[] = {{'d', 86400}, {'h', 3600}, {'m', 60}, {'s', 1}};

/// NaN unless all of `text` is a finite number.
double number_in(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const bool whole_text = error == std::errc() && end == text.data() + text.size();
  return whole_text && std::isfinite(value) ? value : NAN;
}

void parse_into(bool& value, std::string_view text, const Spec& spec) {
  const std::string word = lower_ascii(text);
  const bool yes = word == "true" || word == "t" || word == "1" || word == "yes";
  const bool no = word == "false" || word == "f" || word == "0" || word == "no";
  if (!yes && !no) fail_usage("--{} takes true or false, not '{}'", spec.name, text);
  value = yes;
}

template <class Number>
  requires std::is_arithmetic_v<Number>
void parse_into(Number& value, std::string_view text, const Spec& spec) {
  constexpr bool kWhole = std::is_integral_v<Number>;
  const double number = number_in(text);
  if (std::isnan(number) || (kWhole && number != std::floor(number)))
    fail_usage("--{} takes a {}number, not '{}'", spec.name, kWhole ? "whole " : "", text);
  const auto largest = static_cast<double>(std::numeric_limits<Number>::max());
  const double low = std::max(spec.low, -largest);
  const double high = std::min(spec.high, largest);
  if (number < low) fail_usage("--{} must be at least {}, not {}", spec.name, low, text);
  if (number > high) fail_usage("--{} must be at most {}, not {}", spec.name, high, text);
  value = static_cast<Number>(number);
}

void parse_into(std::string& value, std::string_view text, const Spec& spec) {
  if (spec.kind == Kind::Path && text.empty())
    fail_usage("--{} is empty; give it a path, or leave it out", spec.name);
  if (!spec.choices.empty() && std::ranges::count(spec.choices, text) == 0) {
    fail_usage("--{} takes {} of {}, not '{}'", spec.name, spec.kind == Kind::List ? "a list" : "one",
               fmt::join(spec.choices, ", "), text);
  }
  for (const auto& [spelling, meaning] : spec.synonyms) {
    if (text == spelling) text = meaning;
  }
  value = text;
}

void parse_into(std::optional<DType>& value, std::string_view text, const Spec& spec) {
  if (text == "auto") {
    value.reset();
  } else if (text == "fp32" || text == "float32") {
    value = DType::F32;
  } else if (text == "bf16" || text == "bfloat16") {
    value = DType::BF16;
  } else if (text == "fp16" || text == "float16") {
    value = DType::F16;
  } else {
    fail_usage("--{} takes auto, fp32, bf16 or fp16, not '{}'", spec.name, text);
  }
}

void parse_into(Split& value, std::string_view text, const Spec& spec) {
  const std::optional<Split> split = split_in_name(text);
  if (!split) fail_usage("--{} takes train, validation or test, not '{}'", spec.name, text);
  value = *split;
}

void parse_into(LossScaling& value, std::string_view text, const Spec& spec) {
  constexpr double kLargestScale = 1e30;
  if (text == "dynamic") return value.fixed.reset();
  const double scale = number_in(text);
  if (!(scale > 0 && scale < kLargestScale))
    fail_usage("--{} takes `dynamic` or a positive number, not '{}'", spec.name, text);
  value.fixed = scale;
}

// A number of seconds, or numbers with units, as in 1h30m.
void parse_into(Seconds& value, std::string_view text, const Spec& spec) {
  constexpr double kLargestCount = 1e9;
  const std::string with_units = std::isnan(number_in(text)) ? std::string(text) : fmt::format("{}s", text);
  value = Seconds(0);
  for (std::string_view rest = with_units; !rest.empty();) {
    const size_t end = std::min(rest.find_first_of("dhms"), rest.size());
    const double count = number_in(rest.substr(0, end));
    if (end == rest.size() || !(count > 0 && count < kLargestCount))
      fail_usage("--{} takes a time such as 90s, 20m or 1h30m, not '{}'", spec.name, text);
    for (const auto& [unit, seconds] : kSecondsInUnit) {
      if (unit == rest[end]) value += Seconds(count * seconds);
    }
    rest.remove_prefix(end + 1);
  }
}

template <class Item>
void parse_into(std::vector<Item>& items, std::string_view text, const Spec& spec) {
  for (const std::string& item : split_list(text)) parse_into(items.emplace_back(), item, spec);
}

template <class T>
void parse_into(std::optional<T>& value, std::string_view text, const Spec& spec) {
  constexpr bool kEmptyMeansUnset = std::is_same_v<T, Seconds> || std::is_same_v<T, LossScaling>;
  if (kEmptyMeansUnset && text.empty()) return value.reset();
  T parsed{};
  parse_into(parsed, text, spec);
  value = std::move(parsed);
}

template <class T>
std::string spelling_of(const T& value) {
  return fmt::format("{}", value);
}
std::string spelling_of(const std::optional<DType>& dtype) {
  return dtype ? compute_type_name(*dtype) : "auto";
}
std::string spelling_of(Split split) { return std::string(name_of(split)); }
std::string spelling_of(const LossScaling& scaling) {
  return scaling.fixed ? spelling_of(*scaling.fixed) : "dynamic";
}
std::string spelling_of(Seconds time) {
  for (const auto& [unit, seconds] : kSecondsInUnit) {
    if (std::fmod(time.count(), seconds) == 0) return fmt::format("{}{}", time.count() / seconds, unit);
  }
  return fmt::format("{}s", time.count());
}
template <class Item>
std::string spelling_of(const std::vector<Item>& items) {
  return fmt::format("{}", fmt::join(items, ","));
}
template <class T>
std::string spelling_of(const std::optional<T>& value) {
  return value ? spelling_of(*value) : "";
}

template <class T>
std::optional<std::string> recorded_text(const T& value, const Spec& spec) {
  const std::string text = spelling_of(value);
  if (text.empty()) return std::nullopt;
  return spec.kind == Kind::Path ? canonical_path(text) : text;
}

template <class T>
Kind kind_of(const T* /*variable*/) {
  if constexpr (kIsOptional<T>) {
    return kind_of<typename T::value_type>(nullptr);
  } else if constexpr (std::is_same_v<T, bool>) {
    return Kind::Boolean;
  } else if constexpr (std::is_arithmetic_v<T>) {
    return std::is_integral_v<T> ? Kind::Integer : Kind::Number;
  } else {
    return std::ranges::range<T> && !std::is_same_v<T, std::string> ? Kind::List : Kind::Text;
  }
}

}  // namespace

Setting::Setting(std::string name, Variable variable, std::string help, std::string heading)
    : spec_{std::move(name), std::move(help), std::move(heading)}, variable_(variable) {
  spec_.kind = std::visit([](const auto* pointer) { return kind_of(pointer); }, variable_);
}

Setting& Setting::alias(std::string name) {
  spec_.aliases.push_back(std::move(name));
  return *this;
}

Setting& Setting::prominent() {
  spec_.prominent = true;
  return *this;
}

Setting& Setting::required() {
  spec_.required = true;
  return prominent();
}

Setting& Setting::path() {
  spec_.kind = Kind::Path;
  return *this;
}

Setting& Setting::classes() {
  spec_.kind = Kind::Classes;
  return *this;
}

Setting& Setting::choices(std::vector<std::string> allowed) {
  spec_.choices = std::move(allowed);
  return *this;
}

Setting& Setting::range(double low, double high) {
  spec_.low = low;
  spec_.high = high;
  return *this;
}

Setting& Setting::synonym(std::string spelling, std::string meaning) {
  spec_.synonyms.emplace_back(std::move(spelling), std::move(meaning));
  return *this;
}

Setting& Setting::rerun(Rerun policy) {
  spec_.rerun = policy;
  return *this;
}

Setting& Setting::excluded_by(std::vector<std::string> names) {
  spec_.excluded_by = std::move(names);
  return *this;
}

Setting& Setting::follows(std::vector<std::string> names) {
  spec_.follows = std::move(names);
  return *this;
}

Setting& Setting::needs(std::string name) {
  spec_.needs = std::move(name);
  return *this;
}

Setting& Setting::accumulates() {
  spec_.accumulates = true;
  return *this;
}

Setting& Setting::output() {
  spec_.output = true;
  return *this;
}

bool Setting::given() const {
  const auto has_value = []<class T>(const T* variable) {
    if constexpr (kIsOptional<T>) return variable->has_value();
    return false;
  };
  return was_set_ || std::visit(has_value, variable_);
}

void Setting::set(std::string_view text) {
  std::visit([&](auto* variable) { parse_into(*variable, text, spec_); }, variable_);
  was_set_ = true;
}

void Setting::clear() {
  std::visit([](auto* variable) { *variable = {}; }, variable_);
  was_set_ = false;
}

void Setting::validate() {
  if (given()) set(std::visit([](const auto* variable) { return spelling_of(*variable); }, variable_));
}

std::optional<std::string> Setting::text() const {
  return std::visit([&](const auto* variable) { return recorded_text(*variable, spec_); }, variable_);
}

bool Setting::equals(std::string_view text) const {
  const auto respelled = [&]<class T>(const T* /*variable*/) {
    T other{};
    parse_into(other, text, spec_);
    return recorded_text(other, spec_);
  };
  try {
    return std::visit(respelled, variable_) == this->text();
  } catch (const UsageError&) {
    return false;  // the variable never holds a value that would be refused
  }
}

}  // namespace resnet
