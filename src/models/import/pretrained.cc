#include "models/import/pretrained.h"

#include <algorithm>

#include "checkpoint/model_dir.h"
#include "core/error.h"
#include "formats/tensor_bundle.h"
#include "io/file.h"
#include "models/import/hub.h"
#include "models/import/torch_import.h"
#include "models/import/weights_files.h"
#include "models/resnet/tensorflow_import.h"

namespace resnet {
namespace {

/// As timm spells it.
constexpr std::string_view kHubPrefix = "hf-hub:";
/// Where this is, transformers applies an adapter, even to whole weights beside it.
constexpr const char* kAdapterConfig = "adapter_config.json";

std::vector<std::string> files_in(const std::string& folder, bool (*is_of_kind)(std::string_view)) {
  std::vector<std::string> names = list_folder(folder);
  std::erase_if(names, [&](const std::string& name) { return name.starts_with('.') || !is_of_kind(name); });
  return names;
}

/// The usual file alone if the folder has it, and else all of its kind. Safetensors come before pickles.
std::vector<std::string> weights_in(const std::string& folder) {
  const std::vector<std::string> safetensors = files_in(folder, is_safetensors_name);
  for (const std::string name : kUsualWeights) {
    const bool is_of_kind = safetensors.empty() || name.find(".safetensors") != std::string::npos;
    if (is_of_kind && is_file(join_path(folder, name))) return {name};
  }
  return safetensors.empty() ? files_in(folder, is_pickle_name) : safetensors;
}

[[noreturn]] void refuse_adapter(const std::string& source) {
  fail(
      "{}: holds an adapter of PEFT, such as LoRA, and adapters are not applied; merge it into its base "
      "model with merge_and_unload(), and save that with its image processor in a folder of its own",
      source);
}

CompanionFiles files_beside(const std::string& path) {
  return [folder = parent_path(path)](const std::string& name) {
    const std::string companion = join_path(folder, name);
    return is_file(companion) ? std::optional(companion) : std::nullopt;
  };
}

Checkpoint load_weights_file(const std::string& path, InputSize size) {
  if (base_name(path).starts_with("adapter_model.")) refuse_adapter(path);
  if (is_checkpoint_file(path)) {
    require_usual_size(path, size);
    return read_checkpoint(path);
  }
  const CompanionFiles beside = files_beside(path);
  const TorchConfig config = read_torch_config(path, beside, size);
  return import_torch(path, read_weights(whole_of_shard(path), beside, image_tower(config)), config);
}

std::string only_weights_in(const std::string& folder) {
  if (is_file(join_path(folder, kAdapterConfig))) refuse_adapter(folder);
  const std::vector<std::string> names = weights_in(folder);
  if (names.size() == 1) return join_path(folder, names[0]);
  if (names.size() > 1) {
    fail("{}: holds {} files of weights; name one, such as {}, or if they are shards, add their index",
         folder, names.size(), join_path(folder, names[0]));
  }
  fail(
      "{}: holds no weights: no checkpoint of ours, safetensors or PyTorch file, TensorFlow checkpoint or "
      "SavedModel variables",
      folder);
}

WeightsFile fetch_weights(HubModel& hub, const std::string& name) {
  for (const char* file : kUsualWeights) {
    if (const std::optional<std::string> path = hub.fetch_if_available(file)) return {file, *path};
  }
  for (const char* file : kUsualWeights) hub.require_known(file);
  fail(
      "{}: no such file or folder here, and the Hugging Face hub has no model.safetensors or "
      "pytorch_model.bin under that name; check the spelling",
      name);
}

CompanionFiles files_of(HubModel& hub) {
  return [&hub](const std::string& file) {
    return file == kProcessorConfig ? hub.fetch_if_available(file) : hub.fetch(file);
  };
}

// The config is read first, so that a variant is refused before its weights are fetched.
Checkpoint load_from_hub(HubModel& hub, const std::string& name, const TorchConfig& config) {
  const CompanionFiles files = files_of(hub);
  const bool may_be_adapter = config.library != TorchConfig::Library::Timm;
  if (may_be_adapter && hub.fetch_if_available(kAdapterConfig)) refuse_adapter(name);
  hub.need_only(image_tower(config));
  const std::string weights = fetch_weights(hub, name).path;
  Checkpoint checkpoint = is_checkpoint_file(weights)
                              ? read_checkpoint(weights)
                              : import_torch(name, read_weights(weights, files, image_tower(config)), config);
  hub.remember_revision();
  checkpoint.hub_source = hub.pinned_name();
  return checkpoint;
}

bool is_in_hub_cache(const std::string& name) {
  try {
    HubModel hub(name, {});
    hub.go_offline("only the cache was asked");
    const TorchConfig config = read_torch_config(name, files_of(hub), InputSize::Usual);
    hub.need_only(image_tower(config));
    return std::ranges::all_of(listed_shards(fetch_weights(hub, name).path, image_tower(config)),
                               [&](const std::string& shard) { return hub.fetch(shard).has_value(); });
  } catch (const Error&) {
    return false;
  }
}

/// A mistyped path should not be sent to the hub.
bool looks_like_a_file(std::string_view source) {
  return is_safetensors_name(source) || source.ends_with(".index") || is_pickle_name(source) ||
         source.find(".ckpt") != std::string_view::npos;
}

/// The Hugging Face name that `source` gives, if it is no path.
std::optional<std::string> hub_name_in(const std::string& source) {
  const bool has_prefix = source.starts_with(kHubPrefix);
  std::string name = has_prefix ? source.substr(kHubPrefix.size()) : source;
  if (!is_hub_name(name) || (!has_prefix && looks_like_a_file(name))) return std::nullopt;
  return name;
}

/// Where there is a folder "runs", "runs/exp1" is a mistyped path, unless that name is known to be the hub's.
void refuse_likely_path(const std::string& name) {
  const std::string owner = name.substr(0, name.find('/'));
  if (!file_info(owner) || HubModel(name, {}).is_cached()) return;
  fail("{}: no such file or folder in '{}'; check the spelling, or for the Hugging Face model write {}{}",
       name, owner, kHubPrefix, name);
}

/// For a `source` that is no path.
std::string required_hub_name(const std::string& source) {
  if (const std::optional<std::string> name = hub_name_in(source)) {
    if (!source.starts_with(kHubPrefix)) refuse_likely_path(*name);
    return *name;
  }
  fail(
      "{}: no such file or folder; give the path of some weights, or a Hugging Face name with its owner, "
      "such as timm/resnet18.a1_in1k",
      source);
}

PublishedFiles local_files(const std::string& path) {
  const std::string weights = whole_of_shard(path), folder = parent_path(path);
  std::set<std::string> names = listed_shards(weights);
  names.insert(base_name(weights));
  std::string identity = canonical_path(weights);
  for (const std::string& name : names)
    identity += fmt::format(" {}", file_info(join_path(folder, name)).value_or(FileInfo{}).version);
  return {.config = read_torch_config(path, files_beside(path), InputSize::Usual),
          .identity = identity,
          .companion = files_beside(path),
          .weights = [weights](const Tower& /*tower*/) { return WeightsFile{base_name(weights), weights}; },
          .open_part =
              [folder](const std::string& name) {
                return std::make_shared<FileReader>(join_path(folder, name));
              }};
}

/// It leaves the revision for `load_from_hub` to remember, since offline use needs the network for images.
PublishedFiles hub_files(const std::string& name, const DownloadWatcher& watcher) {
  const auto hub = std::make_shared<HubModel>(name, watcher);
  TorchConfig config = read_torch_config(name, files_of(*hub), InputSize::Usual);
  return {.config = std::move(config),
          .identity = hub->pinned_name(),
          .companion = [hub](const std::string& file) { return hub->fetch(file); },
          .weights =
              [hub, name](const Tower& tower) {
                hub->need_only(tower);
                return fetch_weights(*hub, name);
              },
          .open_part = [hub](const std::string& file) { return hub->open_in_pieces(file); }};
}

}  // namespace

Checkpoint load_pretrained(const std::string& source, const DownloadWatcher& watcher, InputSize size) {
  if (source.empty()) fail_usage("--pretrained is empty; give a path or a Hugging Face name");
  if (!checkpoint_steps(source).empty()) return open_checkpoint(source);
  if (is_folder(source) && !files_in(source, is_safetensors_name).empty())
    return load_weights_file(only_weights_in(source), size);
  if (const auto bundle = find_tensor_bundle(source)) {
    require_usual_size(source, size);
    return import_tensorflow(*bundle);
  }
  if (is_folder(source)) return load_weights_file(only_weights_in(source), size);
  if (is_file(source)) return load_weights_file(source, size);
  const std::string name = required_hub_name(source);
  HubModel hub(name, watcher);
  return load_from_hub(hub, name, read_torch_config(name, files_of(hub), size));
}

Checkpoint load_body(const std::string& name, const DownloadWatcher& watcher) {
  HubModel hub(name, watcher);
  if (is_in_hub_cache(name)) hub.go_offline("the cache has it");
  TorchConfig config = read_torch_config(name, files_of(hub), InputSize::Usual);
  config.has_imagenet_tag = false;  // which would only be announced
  return load_from_hub(hub, name, config);
}

std::optional<PublishedFiles> open_published(const std::string& source, const DownloadWatcher& watcher) {
  if (!checkpoint_steps(source).empty() || find_tensor_bundle(source)) return std::nullopt;
  if (is_folder(source)) return local_files(only_weights_in(source));
  if (is_file(source)) return local_files(source);
  return hub_files(required_hub_name(source), watcher);
}

bool is_at_hand(const std::string& source) {
  if (is_file(source) || is_folder(source) || find_tensor_bundle(source)) return true;
  const std::optional<std::string> name = hub_name_in(source);
  return name && is_in_hub_cache(*name);
}

bool holds_foreign_weights(const std::string& path) {
  if (!checkpoint_steps(path).empty()) return false;
  if (find_tensor_bundle(path)) return true;
  if (!is_folder(path)) return is_file(path) && !is_checkpoint_file(path);
  if (files_in(path, is_safetensors_name).empty()) return false;
  return std::ranges::any_of(
      weights_in(path), [&](const std::string& name) { return !is_checkpoint_file(join_path(path, name)); });
}

}  // namespace resnet
