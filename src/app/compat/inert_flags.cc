#include "app/compat/inert_flags.h"

#include <algorithm>

#include "core/error.h"
#include "core/notice.h"
#include "io/text.h"

namespace resnet {

void InertFlags::add_to(Flags& flags, std::span<const Group> without_effect,
                        std::span<const Group> unsupported) {
  without_effect_ = declare(flags, without_effect, "No effect");
  unsupported_ = declare(flags, unsupported, "Refused");
}

std::vector<InertFlags::Declared> InertFlags::declare(Flags& flags, std::span<const Group> groups,
                                                      std::string_view verdict) {
  std::vector<Declared> declared;
  for (const Group& group : groups) {
    const std::string help = fmt::format("{}: {}.", verdict, group.reason);
    for (const std::string& listed : split_list(group.names)) {
      const bool is_switch = listed.starts_with('?');
      const size_t bar = listed.find('|');
      const std::string name = listed.substr(0, bar).substr(is_switch ? 1 : 0);
      if (flags.find(name) != nullptr) continue;
      Setting& flag = is_switch ? flags.add(name, switches_.emplace_back(), help)
                                : flags.add(name, texts_.emplace_back(), help);
      if (bar != std::string::npos) flag.alias(listed.substr(bar + 1));
      declared.push_back({name, group.reason});
    }
  }
  return declared;
}

bool InertFlags::report(Flags& flags) const {
  for (const auto& [name, reason] : unsupported_) {
    if (flags[name].text().value_or("false") != "false")
      fail_usage("--{}: {}; leave the flag out", name, reason);
  }
  for (const auto& [name, reason] : without_effect_) {
    if (flags[name].given()) notice("--{} has no effect: {}.", name, reason);
  }
  return std::ranges::any_of(without_effect_, [&](const Declared& flag) { return flags[flag.name].given(); });
}

}  // namespace resnet
