#include "models/convnext/torch_weights.h"

#include <algorithm>

#include "core/error.h"
#include "models/common/torch_modules.h"
#include "models/common/torch_options.h"
#include "models/convnext/family.h"
#include "models/convnext/timm_names.h"

namespace resnet {
namespace {

using Stem = ConvNextShape::Stem;

std::optional<ConvNextShape> declared_by_timm(const TorchConfig& config) {
  std::optional<ConvNextShape> shape = convnext_named(config.architecture);
  if (!shape) return std::nullopt;
  TorchOptions options(config);
  options.require_average_pool();
  options.read("act_layer", shape->activation);
  options.read("norm_eps", shape->epsilon);
  shape->head_epsilon = shape->epsilon;
  options.read("use_grn", shape->response_norm);
  options.read("head_norm_first", shape->norm_before_pooling);
  options.read_or_zero("ls_init_value", shape->layer_scale);
  options.refuse_unread(
      {"depths", "dims", "kernel_sizes", "conv_mlp", "head_hidden_size", "head_init_scale"});
  return shape;
}

std::optional<ConvNextShape> declared_by_transformers(const TorchConfig& config) {
  const bool is_v2 = config.architecture == "convnextv2";
  if (config.architecture != "convnext" && !is_v2) return std::nullopt;
  ConvNextShape shape = {.response_norm = is_v2, .head_epsilon = 1e-12};
  TorchOptions options(config);
  options.read("hidden_act", shape.activation);
  options.read("patch_size", shape.patch);
  options.read("layer_norm_eps", shape.head_epsilon);  // the other norms do not heed it
  options.read("layer_scale_init_value", shape.layer_scale);
  if (is_v2) shape.layer_scale = 0;
  return shape;
}

/// What a config says of a ConvNeXt. Its sizes are left for the weights to show.
std::optional<ConvNextShape> declared_convnext(const TorchConfig& config) {
  if (config.library == TorchConfig::Library::None) return std::nullopt;
  return config.library == TorchConfig::Library::Timm ? declared_by_timm(config)
                                                      : declared_by_transformers(config);
}

void map_timm_ends(TorchModules& modules, const ConvNextShape& shape) {
  // The stem is a Sequential, in which the activation takes a number too.
  int second_conv = shape.stem == Stem::Patches ? 0 : 1;
  if (shape.stem == Stem::OverlappingActivated) ++second_conv;
  modules.fill("stem/conv1", {"stem.0"});
  modules.fill("stem/conv2", {fmt::format("stem.{}", second_conv)});
  modules.fill("stem/norm", {fmt::format("stem.{}", second_conv + 1)});
  modules.fill("head/norm", {shape.norm_before_pooling ? "norm_pre" : "head.norm"});
  modules.fill("head/hidden", {"head.pre_logits.fc"});
  modules.fill("classifier", {"head.fc"});
}

void map_transformers_ends(TorchModules& modules, const std::string& body) {
  modules.fill("stem/conv1", {body + "embeddings.patch_embeddings"});
  modules.fill("stem/norm", {body + "embeddings.layernorm"});
  modules.fill("head/norm", {body + "layernorm"});
  modules.fill("classifier", {"classifier"});
}

// Each layer has timm's name and then transformers'.
void map_block(TorchModules& modules, const std::string& ours, const std::string& theirs) {
  modules.fill(ours + "depthwise", theirs, {"conv_dw", "dwconv"});
  modules.fill(ours + "norm", theirs, {"norm", "layernorm"});
  modules.fill(ours + "mlp1", theirs, {"mlp.fc1", "pwconv1"});
  modules.fill(ours + "response_norm", theirs, {"mlp.grn", "grn"});
  modules.fill(ours + "mlp2", theirs, {"mlp.fc2", "pwconv2"});
  modules.fill(ours + "mlp2/scale", theirs, {"gamma", "layer_scale_parameter"});
}

/// Returns its depth, which is 0 past the last stage.
int map_stage(TorchModules& modules, const std::string& ours, const std::string& theirs, const char* blocks) {
  modules.fill(ours + "downsample_norm", theirs, {"downsample.0", "downsampling_layer.0"});
  modules.fill(ours + "downsample", theirs, {"downsample.1", "downsampling_layer.1"});
  for (int depth = 0;; ++depth) {
    const std::string block = fmt::format("{}block{}/", ours, depth + 1);
    map_block(modules, block, fmt::format("{}{}.{}.", theirs, blocks, depth));
    if (modules.size(block + "depthwise", 0) == 0) return depth;
  }
}

void map_stages(TorchModules& modules, const std::string& stages, const char* blocks, ConvNextShape& shape) {
  shape.depths = shape.widths = shape.kernel_sizes = {};
  for (int index = 0;; ++index) {
    const std::string ours = fmt::format("stage{}/", index + 1);
    const int depth = map_stage(modules, ours, fmt::format("{}.{}.", stages, index), blocks);
    if (depth == 0) return;
    shape.depths.push_back(depth);
    shape.widths.push_back(modules.size(ours + "block1/depthwise", 0));
    shape.kernel_sizes.push_back(modules.size(ours + "block1/depthwise", 2));
  }
}

bool looks_like_a_convnext(const ForeignWeights& weights) {
  return std::ranges::any_of(weights.shapes, [](const auto& entry) {
    return entry.first == "stages.0.blocks.0.conv_dw.weight" ||
           entry.first.ends_with("encoder.stages.0.layers.0.dwconv.weight");
  });
}

}  // namespace

bool names_a_convnext(const TorchConfig& config) { return declared_convnext(config).has_value(); }

std::optional<WeightMap> map_torch_convnext(const ForeignWeights& weights, const TorchConfig& config) {
  if (!looks_like_a_convnext(weights)) return std::nullopt;
  std::optional<ConvNextShape> shape = declared_convnext(config);
  if (!shape) require_config(weights.path, "a ConvNeXt", "convnext_tiny");

  TorchModules modules(weights);
  if (config.library == TorchConfig::Library::Timm) {
    map_timm_ends(modules, *shape);
    map_stages(modules, "stages", "blocks", *shape);
  } else {
    const std::string body = modules.exists("embeddings.layernorm") ? "" : config.architecture + ".";
    map_transformers_ends(modules, body);
    map_stages(modules, body + "encoder.stages", "layers", *shape);
  }
  if (shape->stem != Stem::Patches) shape->stem_width = modules.size("stem/conv1", 0);
  shape->head_width = modules.size("head/hidden", 0);
  shape->classes = modules.size("classifier", 0);
  return WeightMap{as_architecture(*shape), shape->classes, modules.names_for()};
}

}  // namespace resnet
