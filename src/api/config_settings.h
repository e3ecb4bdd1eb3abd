#pragma once

#include "data/dataset.h"
#include "resnet/calibrate.h"
#include "resnet/check.h"
#include "resnet/classifier.h"
#include "resnet/convert.h"
#include "settings/table.h"

/// The rows of the table of settings for the configs of this folder's own functions.
namespace resnet {

void add_settings(SettingList& list, ClassifierConfig& config);
void add_settings(SettingList& list, CheckConfig& config);
void add_settings(SettingList& list, ConvertConfig& config);

/// All but `recall` and `precision`, which have a type of their own: see inspect/calibrate/goals.h.
void add_settings(SettingList& list, CalibrateConfig& config);
/// Some of those, for the command to list its own flags among.
void add_checkpoint_settings(SettingList& list, CalibrateConfig& config);
void add_unknown_setting(SettingList& list, CalibrateConfig& config);

/// For work that opens data by itself. Posts a notice for each of `list` that was given and has no effect.
/// Throws UsageError.
DataOptions checked_data_options(SettingList& list, DataConfig config, const Model& custom);

}  // namespace resnet
