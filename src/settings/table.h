#pragma once

#include "settings/setting.h"

/// The table of settings. Each function binds some of its rows to the fields of a config.
namespace resnet {

/// Where the data is, what its labels mean and how it is read: all that `check` and `convert` need.
void add_source_settings(SettingList& list, DataConfig& config);
/// Those, and what feeding a model needs.
void add_data_settings(SettingList& list, DataConfig& config);
/// What shapes the training examples.
void add_image_settings(SettingList& list, TrainConfig& config);
/// The size and form of a network.
void add_network_settings(SettingList& list, TrainConfig& config);
void add_device_settings(SettingList& list, DeviceConfig& config);
/// For running a trained model.
Setting& add_dtype_setting(SettingList& list, std::optional<DType>& dtype);
void add_tta_setting(SettingList& list, std::optional<bool>& tta);

/// Every row, but for the options of `config.custom`.
void add_settings(SettingList& list, TrainConfig& config);
void add_settings(SettingList& list, EvaluateConfig& config);
void add_settings(SettingList& list, ExportConfig& config);
/// Those that name a trained model.
void add_model_settings(SettingList& list, std::optional<std::string>& model_dir,
                        std::optional<std::string>& pretrained, std::optional<std::string>& checkpoint,
                        std::optional<bool>& test_input_size);
/// What makes a model of --pretrained without training.
void add_classes_setting(SettingList& list, std::optional<std::string>& classes);

/// Every row of `config`, and its model's options.
template <class Config>
SettingList settings_of(Config& config) {
  SettingList list;
  if constexpr (requires { config.custom; }) list.add_options(config.custom);
  add_settings(list, config);
  return list;
}

}  // namespace resnet
