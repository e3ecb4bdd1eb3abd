#include "app/cli/help.h"

#include <fmt/format.h>

#include <algorithm>

#include "app/cli/console.h"
#include "app/cli/flags.h"

namespace resnet {
namespace {

constexpr size_t kHelpColumn = 34;
constexpr size_t kHelpWidth = 110;
/// A command with no more flags than this always lists them all.
constexpr size_t kFewFlags = 14;

std::string_view placeholder(Setting::Kind kind) {
  switch (kind) {
    case Setting::Kind::Boolean: return "";
    case Setting::Kind::Integer: return " N";
    case Setting::Kind::Number: return " X";
    case Setting::Kind::Path: return " PATH";
    case Setting::Kind::Classes: return " NAMES";
    case Setting::Kind::Text:
    case Setting::Kind::List: break;
  }
  return " TEXT";
}

void print_wrapped(std::string line, std::string_view help) {
  constexpr size_t kRoom = kHelpWidth - kHelpColumn;
  while (!help.empty()) {
    if (line.size() >= kHelpColumn) print_line(std::exchange(line, {}));
    line.resize(kHelpColumn, ' ');
    const size_t length = help.size() <= kRoom ? help.size() : std::min(help.rfind(' ', kRoom), help.size());
    line += help.substr(0, length);
    help = trim(help.substr(length));
  }
  print_line(line);
}

void print_flag(const Setting& flag, bool with_aliases) {
  const Setting::Spec& spec = flag.spec();
  std::string help = spec.help;
  if (!spec.choices.empty())
    help += fmt::format(" {} of: {}.", spec.kind == Setting::Kind::List ? "Any" : "One",
                        fmt::join(spec.choices, ", "));
  // Nothing is parsed yet, so a variable's value is its default.
  const std::string usual = spec.default_text.value_or(flag.text().value_or(""));
  if (!usual.empty() && usual != "false") help += fmt::format(" Default: {}.", usual);
  if (with_aliases && !spec.aliases.empty())
    help += fmt::format(" Also --{}.", fmt::join(spec.aliases, ", --"));
  print_wrapped(fmt::format("  --{}{}", spec.name, placeholder(spec.kind)), help);
}

/// In order of first use, but with the general ones last.
std::vector<std::string> headings_of(SettingList& flags) {
  std::vector<std::string> headings;
  for (const Setting& flag : flags) {
    const std::string& heading = flag.spec().heading;
    if (heading != Flags::kGeneral && std::ranges::count(headings, heading) == 0) headings.push_back(heading);
  }
  headings.emplace_back(Flags::kGeneral);
  return headings;
}

}  // namespace

void print_help(SettingList& flags, std::string_view usage, std::string_view summary, bool all) {
  all = all || flags.size() <= kFewFlags;
  print_line(fmt::format("Usage: {}\n\n{}{}", usage, summary, all ? "" : "\n"));
  for (const std::string& heading : headings_of(flags)) {
    if (all) print_line(fmt::format("\n{}:", heading));
    for (const Setting& flag : flags) {
      if (flag.spec().heading == heading && (all || flag.spec().prominent)) print_flag(flag, all);
    }
  }
  if (!all) print_line("\n--help_all lists every flag.");
}

}  // namespace resnet
