#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/json.h"
#include "image/preprocessing.h"

namespace resnet {

class Family;

/// What a classifier's outputs mean, in the terms of transformers' "problem_type".
enum class ProblemType { Unstated, SingleLabel, MultiLabel, Regression };

/// What timm's or transformers' files say that the weights cannot.
struct TorchConfig {
  enum class Library { None, Timm, Transformers };
  Library library = Library::None;
  std::string source;                  ///< names the weights in messages
  std::string architecture;            ///< timm's "architecture", or transformers' "model_type"
  std::shared_ptr<const Json> fields;  ///< all of config.json; null without a library
  const Family* family = nullptr;      ///< the one that recognises it; likewise
  std::optional<Preprocessing> preprocessing;
  std::vector<std::string> classes;  ///< empty if it names none
  bool has_imagenet_tag = false;     ///< timm's tag says that its last training was on ImageNet-1k
  bool is_clip = false;              ///< timm's name or tag says that it began as CLIP's image tower
  ProblemType problem_type = ProblemType::Unstated;
};

/// Many of timm's models score higher on larger images than they were trained on, and their configs say so.
enum class InputSize { Usual, Test };
/// For weights without timm's config. Throws UsageError on `InputSize::Test`.
void require_usual_size(const std::string& source, InputSize size);

/// The path of a file that comes with the weights, or nothing if there is none.
using CompanionFiles = std::function<std::optional<std::string>(const std::string& name)>;

/// Few models have this file, and caches were filled before it was looked for.
inline constexpr const char* kProcessorConfig = "processor_config.json";

/// Reads config.json, which may be absent, and for transformers the image processor's config. A config.json
/// of {"architecture": NAME} alone is timm's. Only torchvision's networks may go without preprocessing.
/// Throws an Error that names `source` or the file if they describe what we do not implement.
TorchConfig read_torch_config(const std::string& source, const CompanionFiles& files, InputSize size);

/// Whether that is timm's name of a network that we run, but only with a config.json.
bool needs_config(const std::string& architecture);

/// From an index such as model.safetensors.index.json: the name of the file beside it that has each tensor.
std::map<std::string, std::string> read_shard_index(const std::string& path);

/// A field of a config. Both libraries write null for one that is not set.
template <class T, class Object>
T field_or(const Object& json, const char* key, T otherwise) {
  return json.contains(key) && !json.at(key).is_null() ? json.at(key).template get<T>()
                                                       : std::move(otherwise);
}

}  // namespace resnet
