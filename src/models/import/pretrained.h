#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "checkpoint/checkpoint.h"
#include "io/file.h"
#include "io/progress.h"
#include "models/import/torch_config.h"
#include "models/import/towers.h"

namespace resnet {

/// Called as the download of some weights begins. What it returns is told of the bytes, and then destroyed.
using DownloadWatcher = std::function<Progress(const std::string& name)>;

/// Loads a model that can be evaluated as it is, whoever trained it. `source` is one of:
///  - a checkpoint of ours, or a model_dir of them;
///  - a file of safetensors or torch.save in timm's, torchvision's or transformers' naming, an index of
///    such shards, or their folder;
///  - a TensorFlow checkpoint (its prefix, one of its files or its folder) or SavedModel;
///  - if no such path exists, a Hugging Face name such as "timm/resnet18.a1_in1k", with an optional
///    "@revision", which is fetched into the hub's standard cache. If its owner is also a file or folder
///    here, a name that is not in the cache needs the prefix "hf-hub:".
/// Foreign weights come back under their family's names, with their architecture, class
/// names, preprocessing and inference graph. Throws an Error that names what is missing or not implemented.
Checkpoint load_pretrained(const std::string& source, const DownloadWatcher& watcher = {},
                           InputSize size = InputSize::Usual);

/// A Hugging Face model, for its features alone. A cached copy is taken without asking for a newer one.
Checkpoint load_body(const std::string& name, const DownloadWatcher& watcher);

/// A file of weights, or an index of shards.
struct WeightsFile {
  std::string name;  ///< among the model's files
  std::string path;  ///< of the file, or of an excerpt of it
};

/// The files of a model of timm's or transformers', for reading other parts than its network for images.
struct PublishedFiles {
  TorchConfig config;
  /// Changes whenever the weights may have.
  std::string identity;
  CompanionFiles companion;
  /// They have at least that tower's tensors.
  std::function<WeightsFile(const Tower& tower)> weights;
  /// For reading a little of one of the files of weights, by its name, once `weights` has been called.
  std::function<std::shared_ptr<const FileReader>(const std::string& name)> open_part;
};

/// Fetches only the config. Nothing if `source` holds no such model; throws Error if it does not exist.
std::optional<PublishedFiles> open_published(const std::string& source, const DownloadWatcher& watcher);

/// Whether `load_pretrained` can do without a download of weights: `source` is a path that exists, or the
/// cache has all that is needed of that Hugging Face model. Contacts nothing, so it knows of no newer commit.
bool is_at_hand(const std::string& source);

/// True if `path` is, or is a folder of, weights that another framework wrote. Reads no tensor.
bool holds_foreign_weights(const std::string& path);

}  // namespace resnet
