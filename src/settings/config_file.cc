#include "settings/config_file.h"

#include <fmt/format.h>

#include "core/error.h"
#include "io/text.h"
#include "settings/optimization.h"
#include "settings/table.h"
#include "upgrade/settings_file.h"

namespace resnet {
namespace {

constexpr const char* kDerivedKey = "derived_settings";

// A file with both rates says that the one follows from the other. If it no longer does, either was edited.
void reconcile_rates(StoredSettings& file) {
  if (!file.values.contains("learning_rate") || !file.values.contains("base_learning_rate")) return;
  TrainConfig config;
  SettingList list = settings_of(config);
  for (const char* name : {"learning_rate", "base_learning_rate", "batch_size"}) {
    if (file.values.contains(name)) list[name].set(file.values.at(name));
  }
  if (rates_agree(config)) {
    file.derived.insert("learning_rate");
  } else {
    // Both then count as asked for, and are refused unless a flag settles it.
    file.derived.erase("learning_rate");
    file.derived.erase("base_learning_rate");
  }
}

}  // namespace

std::vector<ConfigEntry> parse_config(std::string_view bytes) {
  return parse_entries(upgrade_settings_file(decode_text(bytes)));
}

StoredSettings read_config(const std::vector<ConfigEntry>& entries, SettingList& list) {
  StoredSettings file;
  SettingNames seen;
  for (const auto& [spelling, value, is_list] : entries) {
    const Setting* known = list.find(spelling);
    const std::string& name = known != nullptr ? known->name() : spelling;
    if (!seen.insert(name).second) fail_usage("'{}' is set twice; delete one of them", name);
    if (!value) continue;
    if (name == kDerivedKey) {
      for (const std::string& derived : split_list(*value)) file.derived.insert(derived);
      continue;
    }
    const Setting::Kind kind = list[spelling].spec().kind;
    if (is_list && kind != Setting::Kind::List && kind != Setting::Kind::Text &&
        kind != Setting::Kind::Classes)
      fail_usage("'{}' takes one value, not a list; quote it if the brackets are part of it", name);
    file.values[name] = *value;
  }
  std::erase_if(file.derived, [&](const std::string& name) { return !file.values.contains(name); });
  reconcile_rates(file);
  return file;
}

std::string format_config(const StoredSettings& settings, SettingList& list) {
  std::string asked, derived;
  std::vector<std::string> derived_names;
  for (const auto& [name, value] : settings.values) {
    if (list[name].spec().output) continue;
    const bool was_derived = settings.derived.contains(name);
    (was_derived ? derived : asked) += format_entry({name, value});
    if (was_derived) derived_names.push_back(name);
  }
  return "# Asked for.\n" + asked + "\n# Derived from those, the recipe and the data.\n" + derived +
         "\n# Each of these is worked out anew when a flag changes what it follows from.\n" +
         format_entry({kDerivedKey, fmt::format("{}", fmt::join(derived_names, ",")), true});
}

}  // namespace resnet
