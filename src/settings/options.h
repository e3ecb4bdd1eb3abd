#pragma once

#include "data/dataset.h"
#include "export/export.h"
#include "resnet/config.h"
#include "runtime/device.h"
#include "runtime/host.h"

/// Settings, in the terms of the layers that act on them.
namespace resnet {

/// Throws UsageError if `custom` reads its own data, and `config` names other data.
void require_one_source(const DataConfig& config, const Model& custom);
/// Takes a table's project from the environment, if the config names none.
void complete_from_environment(DataConfig& config);
DataOptions data_options(const DataConfig& config, const Model& custom);

/// For people: the places that the data comes from.
std::string describe_source(const DataConfig& config, const Model& custom);
DeviceOptions device_options(const DeviceConfig& config, const Host& host);

/// Needs the config's defaults filled in. Throws UsageError.
ExportOptions export_options(const ExportConfig& config);

}  // namespace resnet
