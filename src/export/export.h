#pragma once

#include <string>

#include "checkpoint/serving_file.h"

namespace resnet {

struct ExportOptions {
  std::string export_dir;
  bool saved_model = true, onnx = true, safetensors = true;
  /// The signature "predict" takes image files rather than a normalised tensor.
  bool predict_takes_bytes = false;
};

/// Throws Error unless the folder is writable and the formats can hold the model. Needs no weights.
void require_exportable(const CheckpointInfo& model, const ExportOptions& options);

/// Writes a new version, which appears whole or not at all, and returns its folder.
std::string export_model(const Checkpoint& model, const Probe& probe, const ExportOptions& options);

}  // namespace resnet
