#include "app/cli/flags.h"

#include <fmt/format.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>

#include "app/cli/help.h"
#include "core/error.h"
#include "core/notice.h"
#include "io/file.h"
#include "io/text.h"
#include "settings/config_file.h"

namespace resnet {
namespace {

constexpr std::string_view kEndOfFlags = "--";

bool is_boolean(const Setting& flag) { return flag.spec().kind == Setting::Kind::Boolean; }

/// All that CLI11 is to know a flag by. A name after ! turns a boolean off.
std::string names_for_parser(const Setting& flag, SettingList& flags) {
  std::vector<std::string> spellings = flag.spec().aliases;
  spellings.push_back(flag.name());
  std::vector<std::string> names;
  for (const std::string& spelling : spellings) {
    names.push_back("--" + spelling);
    for (const std::string& negation : {"no" + spelling, "no_" + spelling}) {
      if (is_boolean(flag) && flags.find(negation) == nullptr) names.push_back("!--" + negation);
    }
  }
  return fmt::to_string(fmt::join(names, ","));
}

}  // namespace

Flags::Flags(std::string usage, std::string summary, std::vector<std::string> arguments)
    : usage_(std::move(usage) + " [FLAGS]"), summary_(std::move(summary)), arguments_(std::move(arguments)) {
  heading(kGeneral);
  add("json", json_, "Print the result as JSON.").prominent();
  add("config", config_, "A YAML or JSON file that sets the flags not given here.")
      .path()
      .alias("config_file");
}

void Flags::positional(std::string label, std::vector<std::string>& target) {
  usage_ += " " + std::move(label);
  positional_ = &target;
}

void Flags::read_before_config(const std::string& text, std::string origin) {
  inline_config_ = &text;
  inline_config_origin_ = std::move(origin);
}

// CLI11 lacks these spellings of the original programs, so each becomes one that it has: a single dash before
// a long name, hyphens and underscores mixed, `--x false`, and `--x=` for an empty value.
std::vector<std::string> Flags::respelled_arguments() {
  std::vector<std::string> words;
  for (auto word = arguments_.begin(); word != arguments_.end(); ++word) {
    if (*word == kEndOfFlags) {
      words.insert(words.end(), word, arguments_.end());
      break;
    }
    if (word->size() < 2 || !word->starts_with('-')) {
      words.push_back(*word);
      continue;
    }
    const std::string_view bare = std::string_view(*word).substr(word->starts_with("--") ? 2 : 1);
    const size_t equals = std::min(bare.find('='), bare.size());
    const std::string name = with_underscores(bare.substr(0, equals));
    const std::string_view attached = bare.substr(equals);
    spellings_.insert(name);
    if (attached == "=") {
      words.insert(words.end(), {"--" + name, ""});
      continue;
    }
    words.push_back(fmt::format("--{}{}", name, attached));
    const Setting* flag = find(name);
    if (flag == nullptr || !attached.empty()) continue;
    const std::string next =
        std::next(word) == arguments_.end() ? std::string(kEndOfFlags) : *std::next(word);
    if (!is_boolean(*flag)) {
      if (next.starts_with("--")) fail_usage("--{} needs a value", flag->name());
      words.push_back(*++word);
    } else if (lower_ascii(next) == "true" || lower_ascii(next) == "false") {
      words.back() += "=" + *++word;
    }
  }
  return words;
}

void Flags::parse_arguments() {
  std::vector<std::string> words = respelled_arguments();
  const bool wants_all = was_spelled("help_all") || was_spelled("helpfull");
  if (wants_all || was_spelled("help") || was_spelled("h")) {
    print_help(*this, usage_, summary_, wants_all);
    throw HelpShown();
  }
  CLI::App parser;
  parser.allow_extras();  // a positional option would take a path such as [2024] for a list
  for (Setting& flag : *this) {
    const std::string names = names_for_parser(flag, *this);
    CLI::Option* option = is_boolean(flag) ? parser.add_flag(names) : parser.add_option(names);
    const bool accumulates = flag.spec().accumulates;
    option->multi_option_policy(accumulates ? CLI::MultiOptionPolicy::TakeAll
                                            : CLI::MultiOptionPolicy::TakeLast);
    option->each([&flag, accumulates](const std::string& text) {
      const std::optional<std::string> earlier = accumulates ? flag.text() : std::nullopt;
      flag.set(earlier ? *earlier + "," + text : text);
    });
  }
  std::ranges::reverse(words);  // as CLI11 takes them
  try {
    parser.parse(words);
  } catch (const CLI::ParseError& error) {
    fail_usage("{}", error.what());
  }
  take_positional(parser.remaining());
}

void Flags::take_positional(const std::vector<std::string>& words) {
  bool flags_ended = false;
  for (const std::string& word : words) {
    if (!flags_ended && word == kEndOfFlags) {
      flags_ended = true;
    } else if (!flags_ended && word.starts_with("--")) {
      refuse_unknown(word.substr(2, word.find('=') - 2));
    } else if (positional_ != nullptr) {
      positional_->push_back(word);
    } else {
      fail_usage("unexpected argument '{}'; put a flag before it, and quote a value with spaces or a *",
                 word);
    }
  }
}

void Flags::parse() {
  parse_arguments();
  if (after_arguments_) after_arguments_();
  if (inline_config_ != nullptr) read_config(commas_to_lines(*inline_config_), inline_config_origin_);
  if (const std::string path = config_; !path.empty()) read_config(read_file(path, kMaxConfigBytes), path);
  validate();
  if (after_parse_) after_parse_();
}

void Flags::read_config(std::string_view text, const std::string& origin) {
  try {
    const std::vector<ConfigEntry> entries = parse_config(text);
    const Inheritance inheritance = inherit(*this, derived_, resnet::read_config(entries, *this));
    if (!inheritance.note.empty()) notice("{}: {}", origin, inheritance.note);
    for (const ConfigEntry& entry : entries) spellings_.insert(with_underscores(entry.name));
  } catch (const Error& error) {
    fail_usage("{}: {}", origin, error.what());
  }
}

void Flags::give(const std::string& name, std::string_view text) {
  (*this)[name].set(text);
  derived_.erase(name);
}

}  // namespace resnet
