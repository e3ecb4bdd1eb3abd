#include "app/flags.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <numeric>

#include "app/config.h"
#include "app/console.h"
#include "core/error.h"
#include "io/file.h"

namespace resnet {
namespace {

constexpr double kUnbounded = 1e15;
constexpr size_t kHelpColumn = 34;
constexpr size_t kHelpWidth = 110;

template <class T>
struct Unwrapped {
  using Type = T;
};
template <class T>
struct Unwrapped<std::optional<T>> {
  using Type = T;
};

std::string with_underscores(std::string_view name) {
  std::string result(name);
  std::ranges::replace(result, '-', '_');
  return result;
}

std::optional<bool> parse_boolean(std::string_view text) {
  const std::string word = lower_ascii(text);
  if (word == "true" || word == "t" || word == "1" || word == "yes") return true;
  if (word == "false" || word == "f" || word == "0" || word == "no") return false;
  return std::nullopt;
}

template <class T>
std::optional<T> parse_all(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::string joined(const std::vector<std::string>& words, std::string_view separator) {
  std::string text;
  for (const std::string& word : words) text += fmt::format("{}{}", text.empty() ? "" : separator, word);
  return text;
}

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t cost = std::min({row[j] + 1, row[j - 1] + 1, diagonal + (letter == b[j - 1] ? 0 : 1)});
      diagonal = std::exchange(row[j], cost);
    }
  }
  return row.back();
}

void print_help_entry(std::string line, std::string_view help) {
  while (!help.empty()) {
    if (line.size() >= kHelpColumn) print_line(std::exchange(line, {}));
    line.resize(kHelpColumn, ' ');
    constexpr size_t kRoom = kHelpWidth - kHelpColumn;
    const size_t length = help.size() <= kRoom ? help.size() : std::min(help.rfind(' ', kRoom), help.size());
    line += help.substr(0, length);
    help = trim(help.substr(length));
  }
  print_line(line);
}

}  // namespace

Flag& Flag::alias(std::string name) {
  aliases_.push_back(std::move(name));
  return *this;
}

Flag& Flag::prominent() {
  prominent_ = true;
  return *this;
}

Flag& Flag::required() {
  required_ = true;
  return prominent();
}

Flag& Flag::choices(std::vector<std::string> allowed) {
  choices_ = std::move(allowed);
  return *this;
}

Flag& Flag::range(double low, double high) {
  low_ = std::max(low_, low);
  high_ = std::min(high_, high);
  return *this;
}

Flag& Flag::path() {
  path_ = true;
  return *this;
}

Flag& Flag::rerun(Rerun policy) {
  rerun_ = policy;
  return *this;
}

Flag& Flag::yields_to(std::string rival) {
  rivals_.push_back(std::move(rival));
  return *this;
}

void Flag::give(std::string_view text) {
  set(text);
  given_ = true;
}

void Flag::set(std::string_view text) {
  if (kind_ == Kind::Boolean && !parse_boolean(text))
    fail_usage("--{} takes true or false, not '{}'", name_, text);
  if (kind_ == Kind::Integer || kind_ == Kind::Number) {
    const double value = parse_all<double>(text).value_or(NAN);
    const bool whole = kind_ == Kind::Integer;
    if (!std::isfinite(value) || (whole && value != std::floor(value))) {
      fail_usage("--{} takes a {}number, not '{}'", name_, whole ? "whole " : "", text);
    }
    if (value < low_) fail_usage("--{} must be at least {}, not {}", name_, low_, text);
    if (value > high_) fail_usage("--{} must be at most {}, not {}", name_, high_, text);
  }
  if (path_ && text.empty()) fail_usage("--{} is empty; give it a path, or leave it out", name_);
  if (!choices_.empty() && std::ranges::find(choices_, text) == choices_.end()) {
    fail_usage("--{} takes one of {}, not '{}'", name_, joined(choices_, ", "), text);
  }
  store_(std::string(text));
}

std::optional<std::string> Flag::text() const {
  std::optional<std::string> value = load_();
  if (!value || value->empty()) return std::nullopt;
  return path_ ? canonical_path(*value) : value;
}

Flags::Flags(std::string usage, std::string summary, std::vector<std::string> arguments)
    : usage_(std::move(usage)), summary_(std::move(summary)), arguments_(std::move(arguments)) {
  add("json", json_, "Print the result as JSON.").prominent();
  add("config", config_, "A file of `name: value` lines, or a JSON object, that sets flags not given here.")
      .path()
      .alias("config_file");
}

template <class T>
Flag& Flags::add(std::string name, T& target, std::string help) {
  using Plain = typename Unwrapped<T>::Type;
  if (find(name) != nullptr) fail("the flag --{} is declared twice", name);
  Flag& flag = flags_.emplace_back();
  flag.name_ = std::move(name);
  flag.help_ = std::move(help);
  flag.heading_ = heading_;
  if constexpr (std::is_same_v<Plain, bool>) {
    flag.kind_ = Flag::Kind::Boolean;
    flag.store_ = [&target](const std::string& text) { target = parse_boolean(text).value_or(false); };
  } else if constexpr (std::is_arithmetic_v<Plain>) {
    flag.kind_ = std::is_integral_v<Plain> ? Flag::Kind::Integer : Flag::Kind::Number;
    const double limit = std::is_same_v<Plain, int> ? std::numeric_limits<int>::max() : kUnbounded;
    flag.range(-limit, limit);
    flag.store_ = [&target](const std::string& text) {
      target = static_cast<Plain>(parse_all<double>(text).value_or(0));
    };
  } else {
    flag.store_ = [&target](const std::string& text) { target = text; };
  }
  flag.load_ = [&target]() -> std::optional<std::string> {
    const std::optional<Plain>& value = target;
    if (!value) return std::nullopt;
    return fmt::format("{}", *value);
  };
  return flag;
}

template Flag& Flags::add(std::string, bool&, std::string);
template Flag& Flags::add(std::string, int&, std::string);
template Flag& Flags::add(std::string, int64_t&, std::string);
template Flag& Flags::add(std::string, double&, std::string);
template Flag& Flags::add(std::string, std::string&, std::string);
template Flag& Flags::add(std::string, std::optional<bool>&, std::string);
template Flag& Flags::add(std::string, std::optional<int>&, std::string);
template Flag& Flags::add(std::string, std::optional<int64_t>&, std::string);
template Flag& Flags::add(std::string, std::optional<double>&, std::string);
template Flag& Flags::add(std::string, std::optional<std::string>&, std::string);

void Flags::positional(std::string label, std::vector<std::string>& target) {
  positional_label_ = std::move(label);
  positional_ = &target;
}

Flag* Flags::find(std::string_view name) {
  const std::string wanted = with_underscores(name);
  for (Flag& flag : flags_) {
    if (flag.name_ == wanted || std::ranges::find(flag.aliases_, wanted) != flag.aliases_.end()) return &flag;
  }
  return nullptr;
}

Flag& Flags::operator[](std::string_view name) {
  Flag* flag = find(name);
  if (flag == nullptr) refuse_unknown(std::string(name));
  return *flag;
}

void Flags::refuse_unknown(const std::string& name) const {
  const std::string wanted = with_underscores(name);
  const auto distance = [&](const Flag& flag) { return edit_distance(wanted, flag.name_); };
  const Flag& nearest = *std::ranges::min_element(flags_, {}, distance);
  const bool close = distance(nearest) <= std::max<size_t>(1, wanted.size() / 3);
  fail_usage(
      "unknown flag --{}; {}", name,
      close ? fmt::format("did you mean --{}?", nearest.name_) : fmt::format("see `{} --help_all`", usage_));
}

// Returns how many of the following arguments the flag took.
size_t Flags::parse_flag(size_t index) {
  std::string_view word = arguments_[index];
  word.remove_prefix(word.starts_with("--") ? 2 : 1);
  const size_t equals = word.find('=');
  const std::string name = with_underscores(word.substr(0, equals));
  if (name == "h" || name == "help" || name == "help_all" || name == "helpfull") {
    print_help(name.size() > 4);
    throw HelpShown();
  }
  Flag* flag = find(name);
  const bool negated = flag == nullptr && name.starts_with("no") && equals == std::string_view::npos;
  if (negated) flag = find(name.substr(name.starts_with("no_") ? 3 : 2));
  if (flag == nullptr || (negated && flag->kind_ != Flag::Kind::Boolean)) refuse_unknown(name);
  flag->given_ = true;
  flag->given_as_ = name;
  if (negated || equals != std::string_view::npos) {
    flag->set(negated ? "false" : word.substr(equals + 1));
    return 0;
  }
  const bool last = index + 1 == arguments_.size();
  if (flag->kind_ == Flag::Kind::Boolean) {
    const std::string next = last ? "" : lower_ascii(arguments_[index + 1]);
    flag->set(next == "false" ? "false" : "true");
    return next == "true" || next == "false" ? 1 : 0;
  }
  if (last || arguments_[index + 1].starts_with("--")) fail_usage("--{} needs a value", flag->name_);
  flag->set(arguments_[index + 1]);
  return 1;
}

void Flags::parse() {
  bool only_positional = false;
  for (size_t index = 0; index < arguments_.size(); ++index) {
    const std::string& word = arguments_[index];
    if (!only_positional && word == "--") {
      only_positional = true;
    } else if (!only_positional && word.size() > 1 && word[0] == '-') {
      index += parse_flag(index);
    } else if (positional_ != nullptr) {
      positional_->push_back(word);
    } else {
      fail_usage("unexpected argument '{}'; put a flag before it, and quote a value with spaces or a *",
                 word);
    }
  }
  if (inline_config_ != nullptr) read_config(commas_to_lines(*inline_config_), inline_config_origin_);
  if (const std::string path = config_; !path.empty()) read_config(read_file(path, kMaxConfigBytes), path);
  for (const Flag& flag : flags_) {
    if (flag.required_ && !flag.given_) fail_usage("--{} is required; see `{} --help`", flag.name_, usage_);
  }
  if (after_parse_) after_parse_();
}

void Flags::set_default(const std::string& name, std::string_view text) {
  if (Flag& flag = (*this)[name]; !flag.given_ && given_rivals(flag).empty()) flag.set(text);
}

void Flags::read_config(std::string_view text, const std::string& origin) {
  try {
    std::map<std::string, std::string> settings = parse_config(text);
    std::erase_if(settings, [&](const auto& setting) {
      const Flag& flag = (*this)[setting.first];
      return flag.given_ || !given_rivals(flag).empty();
    });
    for (const auto& [name, value] : settings) {
      (*this)[name].give(value);
      (*this)[name].given_as_ = with_underscores(name);
    }
  } catch (const UsageError& error) {
    fail_usage("{}: {}", origin, error.what());
  }
}

void Flags::read_before_config(const std::string& text, std::string origin) {
  inline_config_ = &text;
  inline_config_origin_ = std::move(origin);
}

std::vector<const Flag*> Flags::given_rivals(const Flag& flag) {
  std::vector<const Flag*> rivals;
  for (const std::string& name : flag.rivals_) {
    const Flag& rival = (*this)[name];
    if (rival.given_ && rival.load_() != "false") rivals.push_back(&rival);
  }
  return rivals;
}

std::map<std::string, std::string> Flags::recorded() const {
  std::map<std::string, std::string> settings;
  for (const Flag& flag : flags_) {
    if (flag.rerun_ == Rerun::Forgets) continue;
    if (const std::optional<std::string> text = flag.text()) settings[flag.name_] = *text;
  }
  return settings;
}

void Flags::print_flag(const Flag& flag, bool all) const {
  constexpr std::string_view kPlaceholders[] = {"", " N", " X", " TEXT"};
  std::string help = flag.help_;
  if (!flag.choices_.empty()) help += fmt::format(" One of: {}.", joined(flag.choices_, ", "));
  const std::string value = flag.load_().value_or("");
  if (!value.empty() && value != "false" && !flag.given_) help += fmt::format(" Default: {}.", value);
  if (all && !flag.aliases_.empty()) help += fmt::format(" Also --{}.", joined(flag.aliases_, ", --"));
  const std::string_view placeholder = flag.path_ ? " PATH" : kPlaceholders[static_cast<int>(flag.kind_)];
  print_help_entry(fmt::format("  --{}{}", flag.name_, placeholder), help);
}

void Flags::print_help(bool all) const {
  constexpr size_t kFewFlags = 14;
  all = all || flags_.size() <= kFewFlags;
  print_line(fmt::format("Usage: {} [FLAGS]{}{}\n\n{}\n", usage_, positional_ != nullptr ? " " : "",
                         positional_label_, summary_));
  // The two flags that every command has were added first, and are listed last.
  std::string heading;
  for (size_t i = 0; i < flags_.size(); ++i) {
    const Flag& flag = flags_[(i + 2) % flags_.size()];
    if (!all && !flag.prominent_) continue;
    if (all && flag.heading_ != std::exchange(heading, flag.heading_)) {
      print_line(fmt::format("{}{}:", i == 0 ? "" : "\n", heading.empty() ? "General" : heading));
    }
    print_flag(flag, all);
  }
  if (!all) print_line(fmt::format("\n`{} --help_all` lists every flag.", usage_));
}

}  // namespace resnet
