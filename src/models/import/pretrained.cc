#include "models/import/pretrained.h"

#include <algorithm>

#include "checkpoint/model_dir.h"
#include "core/error.h"
#include "formats/safetensors.h"
#include "formats/tensor_bundle.h"
#include "formats/torch_file.h"
#include "io/file.h"
#include "models/import/hub.h"
#include "models/import/torch_import.h"
#include "models/resnet/tensorflow_import.h"

namespace resnet {
namespace {

/// As timm spells it.
constexpr std::string_view kHubPrefix = "hf-hub:";
constexpr const char* kHubWeights = "model.safetensors";
constexpr const char* kHubPickle = "pytorch_model.bin";

bool is_safetensors_name(std::string_view name) { return name.ends_with(".safetensors"); }

/// Not any .bin, since transformers keeps other things under that ending.
bool is_pickle_name(std::string_view name) {
  return name.ends_with(".pth") || name.ends_with(".pt") || name.ends_with(".pth.tar") ||
         name.ends_with(".ckpt") || name.ends_with(kHubPickle);
}

/// The hub's usual file alone if the folder has it, and else all of its kind.
std::vector<std::string> weights_in(const std::string& folder, const char* usual,
                                    bool (*is_of_kind)(std::string_view)) {
  if (is_file(join_path(folder, usual))) return {usual};
  std::vector<std::string> names = list_folder(folder);
  std::erase_if(names, [&](const std::string& name) { return name.starts_with('.') || !is_of_kind(name); });
  return names;
}

std::vector<std::string> safetensors_in(const std::string& folder) {
  return weights_in(folder, kHubWeights, is_safetensors_name);
}

enum class WeightsFormat { Safetensors, Torch };

/// By a file's first bytes. Says what it is if it is neither.
WeightsFormat format_of(const std::string& path) {
  constexpr int64_t kTellingBytes = 512;
  const FileReader file(path);
  const std::string start = file.read(0, std::min(file.size(), kTellingBytes));
  if (start.size() > 8 && start[8] == '{') return WeightsFormat::Safetensors;
  if (start.starts_with("version https://git-lfs"))
    fail("{}: is a Git LFS pointer; run `git lfs pull` to get the weights", path);
  if (start.starts_with("\x89HDF") || path.ends_with(".keras") || path.ends_with(".onnx")) {
    fail("{}: Keras and ONNX files are not read; use PyTorch's weights or a TensorFlow 1 checkpoint", path);
  }
  return begins_like_torch_file(start) || is_pickle_name(path) ? WeightsFormat::Torch
                                                               : WeightsFormat::Safetensors;
}

TorchFile read_state_dict(const std::string& path, WeightsFormat format) {
  if (format == WeightsFormat::Torch) return read_torch_file(FileReader(path));
  return {read_safetensors(path).tensors};
}

Checkpoint load_weights_file(const std::string& path, InputSize size) {
  const WeightsFormat format = format_of(path);
  if (is_checkpoint_file(path)) {
    require_usual_size(path, size);
    return read_checkpoint(path);
  }
  const auto beside = [&](const std::string& name) {
    const std::string companion = join_path(parent_path(path), name);
    return is_file(companion) ? std::optional(companion) : std::nullopt;
  };
  const TorchConfig config = read_torch_config(path, beside, size);
  return import_torch(path, read_state_dict(path, format), config);
}

Checkpoint load_weights_folder(const std::string& folder, InputSize size) {
  std::vector<std::string> names = safetensors_in(folder);
  if (names.empty()) names = weights_in(folder, kHubPickle, is_pickle_name);
  if (names.size() == 1) return load_weights_file(join_path(folder, names[0]), size);
  if (names.size() > 1) {
    fail("{}: holds {} files of weights; name one, such as {} (weights split over several are not read)",
         folder, names.size(), join_path(folder, names[0]));
  }
  fail(
      "{}: holds no weights: no checkpoint of ours, safetensors or PyTorch file, TensorFlow checkpoint or "
      "SavedModel "
      "variables",
      folder);
}

Checkpoint load_from_hub(const std::string& name, const DownloadWatcher& watcher, InputSize size) {
  HubModel hub(name, watcher);
  // The config comes first, so that a variant is refused before its weights are fetched.
  const auto files = [&](const std::string& file) {
    return file == kProcessorConfig ? hub.fetch_if_available(file) : hub.fetch(file);
  };
  const TorchConfig config = read_torch_config(name, files, size);
  std::optional<std::string> weights = hub.fetch(kHubWeights);
  if (!weights) weights = hub.fetch(kHubPickle);
  if (!weights) {
    fail(
        "{}: no such file or folder here, and the Hugging Face hub has no {} or {} under that name; check "
        "the "
        "spelling",
        name, kHubWeights, kHubPickle);
  }
  hub.remember_revision();
  Checkpoint checkpoint = is_checkpoint_file(*weights)
                              ? read_checkpoint(*weights)
                              : import_torch(name, read_state_dict(*weights, format_of(*weights)), config);
  checkpoint.hub_source = hub.pinned_name();
  return checkpoint;
}

/// A mistyped path should not be sent to the hub.
bool looks_like_a_file(std::string_view source) {
  return is_safetensors_name(source) || source.ends_with(".index") || is_pickle_name(source) ||
         source.find(".ckpt") != std::string_view::npos;
}

/// Nor should "runs/exp1" be, where there is a folder "runs", unless that name is known to be the hub's.
void refuse_likely_path(const std::string& name) {
  const std::string owner = name.substr(0, name.find('/'));
  if (!file_info(owner) || HubModel(name, {}).is_cached()) return;
  fail("{}: no such file or folder in '{}'; check the spelling, or for the Hugging Face model write {}{}",
       name, owner, kHubPrefix, name);
}

}  // namespace

Checkpoint load_pretrained(const std::string& source, const DownloadWatcher& watcher, InputSize size) {
  if (source.empty()) fail_usage("--pretrained is empty; give a path or a Hugging Face name");
  if (!checkpoint_steps(source).empty()) return open_checkpoint(source);
  if (is_folder(source) && !safetensors_in(source).empty()) return load_weights_folder(source, size);
  if (const auto bundle = find_tensor_bundle(source)) {
    require_usual_size(source, size);
    return import_tensorflow(*bundle);
  }
  if (is_folder(source)) return load_weights_folder(source, size);
  if (is_file(source)) return load_weights_file(source, size);
  if (source.starts_with(kHubPrefix) && is_hub_name(source.substr(kHubPrefix.size())))
    return load_from_hub(source.substr(kHubPrefix.size()), watcher, size);
  if (is_hub_name(source) && !looks_like_a_file(source)) {
    refuse_likely_path(source);
    return load_from_hub(source, watcher, size);
  }
  fail(
      "{}: no such file or folder; give the path of some weights, or a Hugging Face name with its owner, "
      "such as timm/resnet18.a1_in1k",
      source);
}

bool holds_foreign_weights(const std::string& path) {
  if (!checkpoint_steps(path).empty()) return false;
  if (find_tensor_bundle(path)) return true;
  if (!is_folder(path)) return is_file(path) && !is_checkpoint_file(path);
  return std::ranges::any_of(safetensors_in(path), [&](const std::string& name) {
    return !is_checkpoint_file(join_path(path, name));
  });
}

}  // namespace resnet
