#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "formats/pickle.h"
#include "resnet/tensor.h"

/// What the objects in a pickle of torch.save mean. An Error does not name the file.
namespace resnet {

/// A flat array, whose bytes lie outside the pickle.
struct TorchStorage {
  std::string key;
  std::optional<DType> dtype;  ///< nothing for a type that we lack
  int64_t element_bytes = 1;
  int64_t elements = 0;

  int64_t bytes() const { return elements * element_bytes; }
  bool operator==(const TorchStorage&) const = default;
};

/// A tensor, as a view that lies wholly inside its storage, which has a dtype. The unit is the element.
struct TorchView {
  TorchStorage storage;
  int64_t offset = 0;
  Shape shape, strides;
};

struct StateDict {
  std::map<std::string, TorchView> tensors;
  /// If the checkpoint had several, their keys. The first was taken.
  std::vector<std::string> choices;
  /// From a "class_to_idx" in the checkpoint, by index. Empty if it has none.
  std::vector<std::string> classes;
  /// The checkpoint's "arch". Empty if it has none.
  std::string architecture;
};

/// For `Pickle`: throws unless the call makes a tensor, a container or a plain value such as a path.
void require_plain_data(const std::string& function);

/// The pickle's root, or the part of a training checkpoint that holds the network's weights. Like timm, it
/// prefers their moving average.
StateDict find_state_dict(const PickleObject& root);

/// From a persistent reference.
TorchStorage parse_storage(const PickleObject& reference);

}  // namespace resnet
