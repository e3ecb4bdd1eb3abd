#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "checkpoint/checkpoint.h"
#include "settings/setting.h"

/// Settings as a checkpoint or a file holds them, and how a new request builds on those.
namespace resnet {

using SettingNames = std::set<std::string>;

struct StoredSettings {
  std::map<std::string, std::string> values;
  /// Those that were worked out, from the recipe, the data or the others. The rest were asked for.
  SettingNames derived;
};

/// Those that are given, and not in `derived`.
SettingNames asked_settings(SettingList& list, const SettingNames& derived);

/// What a run records of `resolved`. Whatever is not in `asked` counts as derived.
StoredSettings record_settings(SettingList& resolved, const SettingNames& asked);

StoredSettings stored_settings(const CheckpointInfo& checkpoint);

/// Whether `setting` is given, and has another value than it had in `earlier`.
bool has_changed(const Setting& setting, const StoredSettings& earlier);

struct Inheritance {
  /// Such as "--batch_size was 128 and is now 64", for each setting that a rerun requires to be the same.
  std::vector<std::string> changes;
  /// A line that names the derived values that were dropped. Empty if there are none.
  std::string note;
};

/// Gives the settings that are still open their values from `earlier`, and adds to `derived` those that were
/// derived there. A value is left behind if a setting that excludes it has changed, or if it was derived from
/// one that has. Names that `list` lacks are passed over.
Inheritance inherit(SettingList& list, SettingNames& derived, const StoredSettings& earlier);

/// The same for a model's defaults, which may be under any spelling. Throws UsageError on an unknown name.
void take_defaults(SettingList& list, const std::map<std::string, std::string>& defaults);

}  // namespace resnet
