#include "models/import/torch_names.h"

#include <algorithm>
#include <array>
#include <optional>
#include <span>

#include "core/error.h"
#include "core/function_ref.h"
#include "core/notice.h"
#include "io/text.h"

namespace resnet {
namespace {

// The names that people give the parts of a model that they build around a network.
constexpr std::string_view kBodyModules[] = {"backbone",   "encoder",           "model", "net",
                                             "base_model", "feature_extractor", "trunk"};
constexpr std::string_view kClassifierModules[] = {"fc", "classifier", "head", "linear"};
constexpr std::string_view kOtherHeadModules[] = {"fc1",
                                                  "fc2",
                                                  "fc3",
                                                  "neck",
                                                  "decoder",
                                                  "projector",
                                                  "predictor",
                                                  "projection_head",
                                                  "segmentation_head",
                                                  "classification_head"};

constexpr std::string_view kLayersOfTimmsHead[] = {"head.norm", "head.pre_logits.fc", "head.fc"};

bool is_among(std::span<const std::string_view> names, std::string_view name) {
  return std::ranges::count(names, name) > 0;
}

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

std::string outermost_module(const std::string& name) { return name.substr(0, name.find('.')); }

std::string module_of(const std::string& tensor) { return tensor.substr(0, tensor.rfind('.')); }

bool has_module(const TensorMap& tensors, std::string_view module) {
  const std::string prefix = std::string(module) + ".";
  const auto next = tensors.lower_bound(prefix);
  return next != tensors.end() && next->first.starts_with(prefix);
}

/// Takes the tensors whose names match out of `tensors`.
TensorMap take_if(TensorMap& tensors, FunctionRef<bool(const std::string& name)> matches) {
  TensorMap taken;
  for (const auto& [name, tensor] : tensors) {
    if (matches(name)) taken[name] = tensor;
  }
  for (const auto& [name, tensor] : taken) tensors.erase(name);
  return taken;
}

/// What a network's user put on top of it.
struct Head {
  TensorMap tensors;
  /// The module that the network's library has in its place. Empty if that is not known.
  std::string classifier;
};

/// nn.Sequential(*list(resnet.children())[:-1]), the usual way to drop a classifier, numbers the modules.
TensorMap with_resnets_children_named(TensorMap tensors) {
  if (!tensors.contains("1.running_mean") || !tensors.contains("4.0.conv1.weight")) return tensors;
  const std::map<std::string, std::string> children = {{"0", "conv1"},  {"1", "bn1"},    {"4", "layer1"},
                                                       {"5", "layer2"}, {"6", "layer3"}, {"7", "layer4"}};
  TensorMap named;
  for (const auto& [name, tensor] : tensors) {
    const auto child = children.find(outermost_module(name));
    named[child == children.end() ? name : child->second + name.substr(child->first.size())] = tensor;
  }
  return named;
}

/// nn.MultiheadAttention stacks three layers in its in_proj_weight and in_proj_bias. They get modules of
/// their own.
TensorMap with_attention_unstacked(TensorMap tensors) {
  constexpr std::array kLayers = {"q_proj", "k_proj", "v_proj"};
  for (const std::string variable : {"weight", "bias"}) {
    const TensorMap stacks = take_if(tensors, [&](const std::string& name) {
      const Shape& shape = tensors.at(name).shape();
      return name.ends_with(".in_proj_" + variable) && !shape.empty() && shape[0] % std::ssize(kLayers) == 0;
    });
    for (const auto& [name, stack] : stacks) {
      Shape shape = stack.shape();
      shape[0] /= std::ssize(kLayers);
      for (size_t index = 0; index < kLayers.size(); ++index) {
        Tensor layer(stack.dtype(), shape);
        const size_t bytes = layer.bytes().size();
        std::ranges::copy(stack.bytes().subspan(index * bytes, bytes), layer.bytes().begin());
        tensors[fmt::format("{}.{}.{}", module_of(name), kLayers[index], variable)] = layer;
      }
    }
  }
  return tensors;
}

TensorMap as_network(TensorMap tensors) {
  return with_attention_unstacked(with_resnets_children_named(without_wrappers(std::move(tensors))));
}

std::optional<std::string> module_of_body(const TensorMap& tensors) {
  // transformers' own networks have an "encoder" too, after these.
  if (has_module(tensors, "embeddings") || has_module(tensors, "embedder")) return std::nullopt;
  for (const std::string_view module : kBodyModules) {
    if (has_module(tensors, module)) return std::string(module);
  }
  return std::nullopt;
}

/// By a network's first module, as timm and torchvision name both.
std::string classifier_of(const TensorMap& body) {
  constexpr std::pair<const char*, const char*> kClassifiers[] = {
      {"conv1", "fc"}, {"conv_stem", "classifier"}, {"patch_embed", "head"}, {"stem", "head.fc"}};
  for (const auto& [first, classifier] : kClassifiers) {
    if (has_module(body, first)) return classifier;
  }
  return {};
}

/// Where a model keeps its network in a module such as "backbone", leaves that network alone in `tensors`.
Head take_wrappers_head(const std::string& source, TensorMap& tensors) {
  const std::optional<std::string> body = module_of_body(tensors);
  if (!body) return {};
  TensorMap head = take_if(tensors, [&](const std::string& name) { return outermost_module(name) != *body; });
  for (const auto& [name, tensor] : head) {
    const std::string module = outermost_module(name);
    if (is_among(kClassifierModules, module) || is_among(kOtherHeadModules, module)) continue;
    fail(
        "{}: has '{}' beside the network in '{}', which may change that network's input; if it does not, "
        "save the state_dict without it",
        source, printable(name), *body);
  }
  tensors = as_network(std::move(tensors));
  return {std::move(head), classifier_of(tensors)};
}

/// What lies inside the classifier, where a module of several, such as a Sequential, has replaced it.
Head take_replaced_classifier(TensorMap& tensors) {
  // What SigLIP calls its head is its pooling.
  if (tensors.contains("head.probe")) return {};
  for (const std::string classifier : {"fc", "classifier", "head.fc", "head"}) {
    TensorMap head = take_if(tensors, [&](const std::string& name) {
      const std::string layer = module_of(name);
      return layer.starts_with(classifier + ".") && !is_among(kLayersOfTimmsHead, layer);
    });
    if (!head.empty()) return {std::move(head), classifier};
  }
  return {};
}

/// The name of the linear layer that is all of `head`, if there is one.
/// Layers without weights leave no trace but its index in a Sequential. One before it is dropout, or
/// flattens, in every recipe that we know. With more there is often an activation.
std::optional<std::string> only_linear_layer(const TensorMap& head) {
  const std::string layer = module_of(head.begin()->first);
  const auto weight = head.find(layer + ".weight");
  if (weight == head.end() || weight->second.shape().size() != 2) return std::nullopt;
  if (head.size() != 1 + head.count(layer + ".bias")) return std::nullopt;
  const int64_t index = parse_integer(layer.substr(layer.rfind('.') + 1)).value_or(0);
  return index <= 1 ? std::optional(layer) : std::nullopt;
}

/// Makes `head` the network's classifier if it is one, and else notes its layers.
void attach_head(const std::string& source, const Head& head, const TorchConfig& config,
                 PlainWeights& weights) {
  if (head.tensors.empty()) return;
  const std::optional<std::string> layer = only_linear_layer(head.tensors);
  const bool is_classifier = layer && is_among(kClassifierModules, outermost_module(*layer));
  const bool has_place = !head.classifier.empty() && !has_module(weights.tensors, head.classifier);
  if (!is_classifier || !has_place) {
    for (const auto& [name, tensor] : head.tensors) weights.unknown_head.insert(module_of(name));
    return;
  }
  for (const auto& [name, tensor] : head.tensors)
    weights.tensors[head.classifier + name.substr(layer->size())] = tensor;
  weights.may_end_in_activation = layer->ends_with(".0");
  // There the model type says what the layers are.
  if (config.library == TorchConfig::Library::Transformers) return;
  notice(
      "{}: '{}' is taken for the whole classifier. The file does not record layers without weights; any but "
      "dropout, average pooling or a final softmax would change the answers",
      source, printable(*layer));
}

}  // namespace

PlainWeights with_plain_names(const std::string& source, TensorMap tensors, const TorchConfig& config) {
  PlainWeights weights;
  weights.has_binary_loss = std::ranges::any_of(tensors, [](const auto& entry) {
    return is_weight_of_loss(entry.first) && entry.first.ends_with(".pos_weight");
  });
  drop_training_state(source, tensors);
  weights.tensors = as_network(std::move(tensors));
  const Head outer = take_wrappers_head(source, weights.tensors);
  const Head inner = take_replaced_classifier(weights.tensors);
  attach_head(source, inner, config, weights);
  attach_head(source, outer, config, weights);
  return weights;
}

}  // namespace resnet
