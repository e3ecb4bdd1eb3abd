#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "image/preprocessing.h"

namespace resnet {

/// What timm's or transformers' files say that the weights cannot.
struct TorchConfig {
  std::optional<Preprocessing> preprocessing;
  std::vector<std::string> classes;  ///< empty if it names none
  std::optional<int> depth;          ///< for telling whether it belongs to the weights
  bool strides_on_first_conv = false;
};

/// The path of a file that comes with the weights, or nothing if there is none.
using CompanionFiles = std::function<std::optional<std::string>(const std::string& name)>;

/// Reads config.json and, for transformers, preprocessor_config.json. Both may be absent.
/// Throws an Error that names `source` or the file if they describe what we do not implement.
TorchConfig read_torch_config(const std::string& source, const CompanionFiles& files);

}  // namespace resnet
