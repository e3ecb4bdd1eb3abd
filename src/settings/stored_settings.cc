#include "settings/stored_settings.h"

#include <fmt/format.h>

#include <algorithm>

namespace resnet {
namespace {

bool any_in(const std::vector<std::string>& names, const SettingNames& set) {
  return std::ranges::any_of(names, [&](const std::string& name) { return set.contains(name); });
}

/// A setting that `earlier` lacks had its default there.
std::optional<std::string> earlier_text(const Setting& setting, const StoredSettings& earlier) {
  const auto found = earlier.values.find(setting.name());
  return found != earlier.values.end() ? found->second : setting.spec().default_text;
}

SettingNames changed_settings(SettingList& list, const StoredSettings& earlier) {
  SettingNames changed;
  for (const Setting& setting : list) {
    if (has_changed(setting, earlier)) changed.insert(setting.name());
  }
  return changed;
}

/// The derived values that follow from a changed setting, directly or through one another.
SettingNames stale_settings(SettingList& list, const StoredSettings& earlier, const SettingNames& changed) {
  SettingNames stale;
  for (bool grown = true; grown;) {
    grown = false;
    for (const Setting& setting : list) {
      if (setting.given() || !earlier.derived.contains(setting.name())) continue;
      const std::vector<std::string>& leaders = setting.spec().follows;
      if (any_in(leaders, changed) || any_in(leaders, stale)) grown |= stale.insert(setting.name()).second;
    }
  }
  return stale;
}

/// Turning a setting off excludes nothing.
SettingNames turned_on(SettingList& list, SettingNames names) {
  std::erase_if(names,
                [&](const std::string& name) { return list[name].text().value_or("false") == "false"; });
  return names;
}

}  // namespace

SettingNames asked_settings(SettingList& list, const SettingNames& derived) {
  SettingNames asked;
  for (const Setting& setting : list) {
    if (setting.given() && !derived.contains(setting.name())) asked.insert(setting.name());
  }
  return asked;
}

StoredSettings record_settings(SettingList& resolved, const SettingNames& asked) {
  StoredSettings stored;
  for (const Setting& setting : resolved) {
    const std::optional<std::string> text = setting.text();
    if (!text || setting.spec().rerun == Rerun::Forgets || !resolved.has_effect(setting)) continue;
    stored.values[setting.name()] = *text;
    if (!asked.contains(setting.name()) && !resolved.is_option(setting.name()))
      stored.derived.insert(setting.name());
  }
  return stored;
}

StoredSettings stored_settings(const CheckpointInfo& checkpoint) {
  return {checkpoint.settings, checkpoint.derived_settings};
}

bool has_changed(const Setting& setting, const StoredSettings& earlier) {
  if (!setting.given()) return false;
  const std::optional<std::string> before = earlier_text(setting, earlier);
  return before ? !setting.equals(*before) : setting.text().has_value();
}

Inheritance inherit(SettingList& list, SettingNames& derived, const StoredSettings& earlier) {
  const SettingNames changed = changed_settings(list, earlier);
  const SettingNames stale = stale_settings(list, earlier, changed);
  const SettingNames excluding = turned_on(list, changed);
  Inheritance inheritance;
  for (Setting& setting : list) {
    const std::string& name = setting.name();
    if (changed.contains(name) && setting.spec().rerun == Rerun::Requires) {
      inheritance.changes.push_back(fmt::format("--{} was {} and is now {}", name,
                                                earlier_text(setting, earlier).value_or("not set"),
                                                setting.text().value_or("not set")));
    }
    const bool left_behind = stale.contains(name) || any_in(setting.spec().excluded_by, excluding);
    if (setting.given() || left_behind || !earlier.values.contains(name)) continue;
    setting.set(earlier.values.at(name));
    if (earlier.derived.contains(name)) derived.insert(name);
  }
  if (!stale.empty()) {
    inheritance.note = fmt::format("These followed from what has changed, and are worked out anew: --{}.",
                                   fmt::join(stale, ", --"));
  }
  return inheritance;
}

void take_defaults(SettingList& list, const std::map<std::string, std::string>& defaults) {
  StoredSettings named;
  for (const auto& [spelling, value] : defaults) named.values[list[spelling].name()] = value;
  SettingNames none_derived;
  inherit(list, none_derived, named);
}

}  // namespace resnet
