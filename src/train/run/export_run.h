#pragma once

#include "export/export.h"
#include "quantize/quantize.h"
#include "resnet/config.h"
#include "runtime/host.h"

namespace resnet {

struct ExportResult {
  std::string folder;
  std::optional<QuantizationReport> int8;
};

/// Of each file of an exported version, by its name.
std::map<std::string, int64_t> bytes_of_export(const std::string& folder);

/// What `export_model` and `resnet export` do. Throws Interrupted.
ExportResult run_export(ExportConfig config, const Host& host);

/// Writes a new version, with its probe and without what would identify a training image, and returns its
/// folder.
std::string write_export(const Checkpoint& trained, const ExportOptions& options);

/// The export that a run asks for, of no model yet. Nothing if it asks for none.
std::optional<ExportConfig> export_config_of(const TrainConfig& config);

}  // namespace resnet
