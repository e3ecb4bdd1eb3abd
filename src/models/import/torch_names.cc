#include "models/import/torch_names.h"

#include <algorithm>
#include <vector>

#include "core/notice.h"

namespace resnet {
namespace {

bool is_counter(const std::string& name) {
  return name.ends_with(".num_batches_tracked") || name == "n_averaged";
}

/// A LightningModule that holds a weighted loss saves those weights beside its network.
bool is_weight_of_loss(const std::string& name) {
  for (const std::string loss : {"criterion", "loss", "loss_fn", "loss_func", "loss_function"}) {
    if (name == loss + ".weight" || name == loss + ".pos_weight") return true;
  }
  return false;
}

void drop_training_state(const std::string& source, TensorMap& tensors) {
  std::erase_if(tensors, [&](const auto& entry) {
    const auto& [name, tensor] = entry;
    const bool of_loss = is_weight_of_loss(name) && tensor.shape().size() <= 1;
    if (of_loss) notice("{}: '{}' belongs to the loss, and is left out", source, name);
    return of_loss || is_counter(name);
  });
}

/// The outermost module that holds every tensor, with its dot. Empty if there is none.
std::string common_module(const TensorMap& tensors) {
  if (tensors.empty()) return {};
  const std::string& first = tensors.begin()->first;
  const std::string prefix = first.substr(0, first.find('.') + 1);
  return tensors.rbegin()->first.starts_with(prefix) ? prefix : std::string();
}

TensorMap without_wrappers(TensorMap tensors) {
  for (std::string prefix = common_module(tensors); !prefix.empty(); prefix = common_module(tensors)) {
    TensorMap inner;
    for (const auto& [name, tensor] : tensors) inner[name.substr(prefix.size())] = tensor;
    tensors = std::move(inner);
  }
  return tensors;
}

std::vector<std::string> names_inside(const TensorMap& tensors, const std::string& module) {
  std::vector<std::string> names;
  for (const auto& [name, tensor] : tensors) {
    if (name.starts_with(module + ".")) names.push_back(name);
  }
  return names;
}

/// Whether `names` are those of the linear layer `layer`, and no others.
bool is_only_linear_layer(const TensorMap& tensors, const std::vector<std::string>& names,
                          const std::string& layer) {
  const auto weight = tensors.find(layer + ".weight");
  if (weight == tensors.end() || weight->second.shape().size() != 2) return false;
  return names.size() == 1 + tensors.count(layer + ".bias");
}

/// Layers without weights leave no trace but the linear layer's index. One before it is dropout, or flattens,
/// in every recipe that we know. With more there is often an activation, so those keep their names, which
/// no family takes.
void unwrap_classifier(const std::string& source, TensorMap& tensors, const std::string& module,
                       const TorchConfig& config) {
  const std::vector<std::string> names = names_inside(tensors, module);
  for (const std::string& layer : {module + ".0", module + ".1"}) {
    if (!is_only_linear_layer(tensors, names, layer)) continue;
    for (const std::string& name : names) {
      auto node = tensors.extract(name);
      node.key() = module + name.substr(layer.size());
      tensors.insert(std::move(node));
    }
    // There the model type says what the layers are.
    if (config.library == TorchConfig::Library::Transformers) return;
    return notice(
        "{}: '{}' is taken for the whole classifier. The file does not say what else its Sequential held; "
        "anything but dropout or a final softmax would change the answers",
        source, layer);
  }
}

}  // namespace

PlainWeights with_plain_names(const std::string& source, TensorMap tensors, const TorchConfig& config) {
  const bool has_binary_loss = std::ranges::any_of(tensors, [](const auto& entry) {
    return is_weight_of_loss(entry.first) && entry.first.ends_with(".pos_weight");
  });
  drop_training_state(source, tensors);
  tensors = without_wrappers(std::move(tensors));
  for (const char* module : {"fc", "head", "head.fc", "classifier"})
    unwrap_classifier(source, tensors, module, config);
  return {std::move(tensors), has_binary_loss};
}

}  // namespace resnet
