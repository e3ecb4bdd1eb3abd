#pragma once

#include <optional>
#include <string>

#include "app/data_flags.h"
#include "app/device_flags.h"
#include "app/export_flags.h"
#include "app/original_flags.h"
#include "train/settings.h"

namespace resnet {

/// Every flag of `train`.
struct TrainFlags {
  std::string model_dir;
  std::string mode = "train_and_eval";
  bool clean = false, eval_only = false;
  std::optional<double> eval_timeout;
  TrainSettings settings;
  DataFlags data;
  DeviceFlags device;
  ExportFlags exporting;
  OriginalFlags original;

  /// Adds the flags, parses, and gives each setting that has several spellings its recorded one.
  void parse(Flags& flags, const Model* custom);
};

/// Takes from the settings of an earlier run what the user has left open. Returns a line such as
/// "--batch_size was 128 and is now 64" for each change of a flag that a rerun requires to be the same.
std::vector<std::string> inherit_settings(Flags& flags, const std::map<std::string, std::string>& earlier);

}  // namespace resnet
