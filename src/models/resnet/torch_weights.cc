#include "models/resnet/torch_weights.h"

#include <array>
#include <nlohmann/json.hpp>
#include <numeric>

#include "core/error.h"
#include "models/common/torch_options.h"
#include "models/import/foreign_model.h"
#include "models/import/torch_config.h"
#include "models/resnet/family.h"
#include "models/resnet/network.h"

namespace resnet {
namespace {

/// What a config.json says of a ResNet.
struct DeclaredResNet {
  int depth = 0;  ///< for telling whether it belongs to the weights
  bool strides_on_first_conv = false;
};

/// Some variants, such as the anti-aliased ones, have a plain ResNet's tensors: only the name tells.
std::optional<int> timm_depth(const std::string& name) {
  for (int depth : {18, 26, 34, 50, 101, 152, 200}) {
    for (const char* form :
         {"resnet{}", "tv_resnet{}", "ssl_resnet{}", "swsl_resnet{}", "gluon_resnet{}_v1b"}) {
      if (name == fmt::format(fmt::runtime(form), depth)) return depth;
    }
  }
  return std::nullopt;
}

std::optional<DeclaredResNet> declared_by_timm(const TorchConfig& config) {
  const std::optional<int> depth = timm_depth(config.architecture);
  if (!depth) return std::nullopt;
  TorchOptions options(config);
  options.require_average_pool();
  options.refuse_unread({"zero_init_last"});
  return DeclaredResNet{*depth};
}

std::optional<DeclaredResNet> declared_by_transformers(const TorchConfig& config) {
  if (config.architecture != "resnet") return std::nullopt;
  const Json& json = *config.fields;
  const auto activation = field_or<std::string>(json, "hidden_act", "relu");
  if (activation != "relu") refuse_variant(config.source, fmt::format("the activation '{}'", activation));
  if (field_or(json, "downsample_in_first_stage", false))
    refuse_variant(config.source, "downsample_in_first_stage");

  const bool bottleneck = field_or<std::string>(json, "layer_type", "bottleneck") == "bottleneck";
  const auto blocks = field_or(json, "depths", std::vector<int>{3, 4, 6, 3});
  const int64_t layers = std::accumulate(blocks.begin(), blocks.end(), int64_t{0}) * (bottleneck ? 3 : 2);
  return DeclaredResNet{
      .depth = clamped_size(layers + 2),  // with the stem and the classifier
      .strides_on_first_conv = bottleneck && field_or(json, "downsample_in_bottleneck", false)};
}

std::optional<DeclaredResNet> declared_resnet(const TorchConfig& config) {
  if (config.library == TorchConfig::Library::None) return std::nullopt;
  return config.library == TorchConfig::Library::Timm ? declared_by_timm(config)
                                                      : declared_by_transformers(config);
}

/// One library's names for the modules. A block takes the stage and its own index, a layer its own.
struct TorchNaming {
  const char *stem_conv, *stem_norm, *block, *conv, *norm, *shortcut, *shortcut_norm, *classifier;
  int first_index;  ///< of stages and layers; blocks count from 0
};

constexpr TorchNaming kTorchvisionNaming = {"conv1",        "bn1",          "layer{}.{}.", "conv{}", "bn{}",
                                            "downsample.0", "downsample.1", "fc",          1};
constexpr TorchNaming kTransformersNaming = {"resnet.embedder.embedder.convolution",
                                             "resnet.embedder.embedder.normalization",
                                             "resnet.encoder.stages.{}.layers.{}.",
                                             "layer.{}.convolution",
                                             "layer.{}.normalization",
                                             "shortcut.convolution",
                                             "shortcut.normalization",
                                             "classifier",
                                             0};
/// transformers' ResNetModel, which has no classifier.
constexpr TorchNaming kTransformersBodyNaming = {
    "embedder.embedder.convolution",   "embedder.embedder.normalization", "encoder.stages.{}.layers.{}.",
    kTransformersNaming.conv,          kTransformersNaming.norm,          kTransformersNaming.shortcut,
    kTransformersNaming.shortcut_norm, kTransformersNaming.classifier,    kTransformersNaming.first_index};

const TorchNaming& naming_of(const ForeignWeights& weights) {
  for (const TorchNaming* naming : {&kTransformersNaming, &kTransformersBodyNaming}) {
    if (weights.shapes.contains(naming->stem_conv + std::string(".weight"))) return *naming;
  }
  return kTorchvisionNaming;
}

/// Parts of tensor names that give a variant away.
constexpr std::array<std::pair<const char*, const char*>, 6> kVariantMarks = {{
    {".se.", "a ResNet with squeeze-and-excitation or ECA"},
    {"conv1.0.", "a ResNet with a deep stem (ResNet-C, D or T)"},
    {"downsample.2.", "a ResNet with pooling shortcuts (ResNet-D)"},
    {"stages.0.blocks.", "timm's ResNetV2 (BiT), or another of its staged networks,"},
    {"attnpool.", "CLIP's ResNet"},
    {".convs.", "Res2Net"},
}};

std::string block_module(const TorchNaming& naming, int stage, int block) {
  return fmt::format(fmt::runtime(naming.block), stage + naming.first_index, block);
}

std::string layer_module(const TorchNaming& naming, const char* pattern, int layer) {
  return fmt::format(fmt::runtime(pattern), layer + naming.first_index);
}

/// Their module for each of our scopes.
std::map<std::string, std::string> torch_modules(const TorchNaming& naming,
                                                 const ResNetArchitecture& architecture) {
  std::map<std::string, std::string> modules = {{"stem/conv", naming.stem_conv},
                                                {"stem/norm", naming.stem_norm},
                                                {kClassifierScope, naming.classifier}};
  for (int stage = 0; stage < architecture.stages(); ++stage) {
    for (int block = 0; block < architecture.blocks[stage]; ++block) {
      const std::string ours = fmt::format("stage{}/block{}/", stage + 1, block + 1);
      const std::string theirs = block_module(naming, stage, block);
      modules[ours + "shortcut"] = theirs + naming.shortcut;
      modules[ours + "shortcut_norm"] = theirs + naming.shortcut_norm;
      for (int layer = 0; layer < 3; ++layer) {
        modules[fmt::format("{}conv{}", ours, layer + 1)] = theirs + layer_module(naming, naming.conv, layer);
        modules[fmt::format("{}norm{}", ours, layer + 1)] = theirs + layer_module(naming, naming.norm, layer);
      }
    }
  }
  return modules;
}

const char* torch_suffix(const Variable& variable) {
  if (variable.role == Role::Kernel || variable.role == Role::NormScale) return ".weight";
  if (variable.role != Role::Statistic) return ".bias";
  return variable.name.ends_with("mean") ? ".running_mean" : ".running_var";
}

/// Finds tensors by module.
struct TorchWeights {
  const ForeignWeights& model;
  const TorchNaming& naming;

  Shape weight(const std::string& module, size_t rank) const {
    const auto found = model.shapes.find(module + ".weight");
    return found != model.shapes.end() && found->second.size() == rank ? found->second : Shape();
  }
  Shape kernel(int stage, int block, int layer) const {
    return weight(block_module(naming, stage, block) + layer_module(naming, naming.conv, layer), 4);
  }
  Shape stem() const { return weight(naming.stem_conv, 4); }
  /// The first block's, which shows groups and extra width.
  Shape second_kernel() const { return kernel(0, 0, 1); }
};

void refuse_marked_variants(const ForeignWeights& model) {
  for (const auto& [name, shape] : model.shapes) {
    for (const auto& [mark, variant] : kVariantMarks) {
      if (name.find(mark) != std::string::npos)
        refuse_variant(model.path, fmt::format("{} (it has '{}')", variant, name));
    }
  }
}

void refuse_other_shapes(const TorchWeights& weights) {
  const ForeignWeights& model = weights.model;
  const Shape stem = weights.stem();
  const Shape second = weights.second_kernel();
  if (second[1] != second[0]) refuse_variant(model.path, "ResNeXt (grouped convolutions)");
  if (second[0] != stem[0]) refuse_variant(model.path, "Wide ResNet");
  // Whether such a stem strides or pools is in its code alone.
  if (stem[2] != 7)
    refuse_variant(model.path, fmt::format("a PyTorch ResNet with a {}x{} stem", stem[2], stem[3]));
  if (!model.shapes.contains(weights.naming.stem_norm + std::string(".running_mean"))) {
    refuse_variant(model.path, "a ResNet with group norm, or with its batch norm folded away,");
  }
}

ResNetArchitecture torch_architecture(const TorchWeights& weights,
                                      const std::optional<DeclaredResNet>& declared) {
  const bool is_paper = declared && declared->strides_on_first_conv;
  const Shape classifier = weights.weight(weights.naming.classifier, 2);
  ResNetArchitecture architecture = {
      .bottleneck = !weights.kernel(0, 0, 2).empty(),
      .filters = clamped_size(weights.stem()[0]),
      .classes = classifier.empty() ? 0 : clamped_size(classifier[0]),
      .version = is_paper ? ResNetArchitecture::Version::Paper : ResNetArchitecture::Version::V1_5,
      .projection = ResNetArchitecture::Projection::WhenResized,
      .pool_padding = ResNetArchitecture::PoolPadding::Symmetric,
      .kernel_init = KernelInit::He};
  for (int stage = 0; !weights.kernel(stage, 0, 0).empty(); ++stage) {
    int blocks = 1;
    while (!weights.kernel(stage, blocks, 0).empty()) ++blocks;
    architecture.blocks.push_back(blocks);
  }
  if (declared && declared->depth != architecture.depth()) {
    fail("{}: has depth {}, but its config.json says {}; use the config that came with these weights",
         weights.model.path, architecture.depth(), declared->depth);
  }
  return architecture;
}

}  // namespace

bool names_a_resnet(const TorchConfig& config) { return declared_resnet(config).has_value(); }

std::optional<WeightMap> map_torch_resnet(const ForeignWeights& foreign, const TorchConfig& config) {
  const TorchWeights weights = {foreign, naming_of(foreign)};
  refuse_marked_variants(foreign);
  if (weights.stem().empty() || weights.second_kernel().empty()) return std::nullopt;
  refuse_other_shapes(weights);
  if (&weights.naming != &kTorchvisionNaming && config.library == TorchConfig::Library::None) {
    fail(
        "{}: holds a ResNet of transformers, whose weights show neither where it strides nor how images are "
        "prepared; put the config.json and preprocessor_config.json that came with them beside the file",
        foreign.path);
  }
  const ResNetArchitecture architecture = torch_architecture(weights, declared_resnet(config));
  const auto names_for = [modules = torch_modules(weights.naming, architecture)](const Variable& variable) {
    return std::vector{modules.at(variable.name.substr(0, variable.name.rfind('/'))) +
                       torch_suffix(variable)};
  };
  return WeightMap{as_architecture(architecture), architecture.classes, names_for};
}

}  // namespace resnet
