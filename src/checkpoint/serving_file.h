#pragma once

#include <optional>
#include <string>
#include <vector>

#include "checkpoint/checkpoint.h"

/// An export is a folder of numbered versions. Each may hold our serving file: a checkpoint without the state
/// of training, and with a probe.
namespace resnet {

inline constexpr const char* kServingFile = "model.safetensors";

/// An input, and the logits that the model gave for it when it was exported.
struct Probe {
  Tensor images, logits;
};
std::optional<Probe> probe_of(const Checkpoint& checkpoint);

/// Leaves out the run's settings, which name the trainer's own files.
void write_serving_file(const std::string& path, const Checkpoint& checkpoint, const Probe& probe,
                        bool predict_takes_bytes);

struct ExportedVersion {
  int64_t number = 0;
  std::string folder;
};
/// The folders in `base` whose names are numbers, lowest first.
std::vector<ExportedVersion> exported_versions(const std::string& base);

/// The serving file in `folder`, or in its highest version. Nothing if that is absent or another program's.
std::optional<std::string> find_serving_file(const std::string& folder);

/// `path` itself, unless it is an export rather than a run: then its serving file.
std::string model_source(const std::string& path);

}  // namespace resnet
