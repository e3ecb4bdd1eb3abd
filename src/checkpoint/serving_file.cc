#include "checkpoint/serving_file.h"

#include <algorithm>

#include "checkpoint/model_dir.h"
#include "io/file.h"
#include "io/text.h"

namespace resnet {
namespace {

// No variable's name begins with a slash.
constexpr const char* kProbeImages = "/probe/images";
constexpr const char* kProbeLogits = "/probe/logits";

}  // namespace

std::optional<Probe> probe_of(const Checkpoint& checkpoint) {
  const TensorMap& tensors = checkpoint.tensors;
  if (!tensors.contains(kProbeImages) || !tensors.contains(kProbeLogits)) return std::nullopt;
  return Probe{tensors.at(kProbeImages), tensors.at(kProbeLogits)};
}

void write_serving_file(const std::string& path, const Checkpoint& checkpoint, const Probe& probe,
                        bool predict_takes_bytes) {
  CheckpointInfo info = static_cast<const CheckpointInfo&>(checkpoint);
  info.predict_takes_bytes = predict_takes_bytes;
  info.settings.clear();
  info.derived_settings.clear();
  info.progress.clear();
  info.out_of_fold.reset();
  TensorMap tensors = checkpoint.tensors;
  std::vector<Variable> stored = info.inference.variables();
  for (const auto& [name, tensor] : {std::pair(kProbeImages, probe.images), {kProbeLogits, probe.logits}}) {
    tensors[name] = tensor;
    stored.push_back({name, {tensor.dtype(), tensor.shape()}});
  }
  write_checkpoint(path, info, stored, [&](const std::string& name) { return tensors.at(name); });
}

std::vector<ExportedVersion> exported_versions(const std::string& base) {
  std::vector<ExportedVersion> versions;
  for (const std::string& name : list_subfolders(base)) {
    ExportedVersion version = {parse_integer(name).value_or(-1), join_path(base, name)};
    if (version.number >= 0) versions.push_back(std::move(version));
  }
  std::ranges::stable_sort(versions, {}, &ExportedVersion::number);
  return versions;
}

std::optional<std::string> find_serving_file(const std::string& folder) {
  if (!is_folder(folder)) return std::nullopt;
  std::string path = join_path(folder, kServingFile);
  const std::vector<ExportedVersion> versions = exported_versions(folder);
  if (!is_file(path) && !versions.empty()) path = join_path(versions.back().folder, kServingFile);
  return is_file(path) && is_checkpoint_file(path) ? std::optional(path) : std::nullopt;
}

std::string model_source(const std::string& path) {
  return checkpoint_steps(path).empty() ? find_serving_file(path).value_or(path) : path;
}

}  // namespace resnet
