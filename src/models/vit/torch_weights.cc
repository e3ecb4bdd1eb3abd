#include "models/vit/torch_weights.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "models/common/torch_modules.h"
#include "models/common/torch_options.h"
#include "models/import/foreign_model.h"
#include "models/vit/family.h"
#include "models/vit/torch_config.h"

namespace resnet {
namespace {

std::string block_scope(int index) { return fmt::format("block{}/", index + 1); }

void map_timm_block(TorchModules& modules, const std::string& ours, const std::string& theirs) {
  modules.fill(ours + "norm1", {theirs + "norm1"});
  modules.fill(ours + "qkv", {theirs + "attn.qkv"});
  modules.fill(ours + "attention_norm", {theirs + "attn.norm"});
  modules.fill(ours + "projection", {theirs + "attn.proj"});
  modules.fill(ours + "projection/scale", theirs, {"ls1.gamma", "gamma_1"});
  modules.fill(ours + "norm2", {theirs + "norm2"});
  if (modules.exists(theirs + "mlp.fc1_g")) {
    modules.fill(ours + "mlp1", {theirs + "mlp.fc1_g", theirs + "mlp.fc1_x"});
  } else {
    modules.fill(ours + "mlp1", {theirs + "mlp.fc1"});
  }
  modules.fill(ours + "mlp_norm", {theirs + "mlp.norm"});
  modules.fill(ours + "mlp2", {theirs + "mlp.fc2"});
  modules.fill(ours + "mlp2/scale", theirs, {"ls2.gamma", "gamma_2"});
}

void map_timm(TorchModules& modules, VitShape& shape) {
  modules.fill("stem/patches", {"patch_embed.proj"});
  modules.fill("stem/patch_norm", {"patch_embed.norm"});
  modules.fill("stem/class_token", {"cls_token"});
  modules.fill("stem/distillation_token", {"dist_token"});
  modules.fill("stem/registers", {"reg_token"});
  modules.fill("stem/positions", {"pos_embed"});
  modules.fill("stem/norm", {"norm_pre"});
  for (shape.depth = 0; modules.exists(fmt::format("blocks.{}.norm1", shape.depth)); ++shape.depth)
    map_timm_block(modules, block_scope(shape.depth), fmt::format("blocks.{}.", shape.depth));
  modules.fill("head/norm", {shape.final_norm == VitShape::FinalNorm::AfterPooling ? "fc_norm" : "norm"});
  modules.fill("head/query", {"attn_pool.latent"});
  modules.fill("head/q", {"attn_pool.q"});
  modules.fill("head/kv", {"attn_pool.kv"});
  modules.fill("head/projection", {"attn_pool.proj"});
  modules.fill("head/norm2", {"attn_pool.norm"});
  modules.fill("head/mlp1", {"attn_pool.mlp.fc1"});
  modules.fill("head/mlp2", {"attn_pool.mlp.fc2"});
  modules.fill("classifier", {"head"});
  modules.fill("classifier/distilled", {"head_dist"});
  shape.distilled_classifier = shape.distillation_token && modules.exists("head");
}

// Published files have the first names. Since transformers 5, a model in memory has the later ones.
void map_transformers_block(TorchModules& modules, const std::string& ours, const std::string& theirs) {
  const std::string attention = theirs + "attention.";
  modules.fill(ours + "norm1", theirs, {"layernorm_before", "norm1"});
  modules.fill(ours + "qkv", {modules.find(attention, {"attention.query", "q_proj"}),
                              modules.find(attention, {"attention.key", "k_proj"}),
                              modules.find(attention, {"attention.value", "v_proj"})});
  modules.fill(ours + "projection", attention, {"output.dense", "o_proj"});
  modules.fill(ours + "projection/scale", {theirs + "layer_scale1.lambda1"});
  modules.fill(ours + "norm2", theirs, {"layernorm_after", "norm2"});
  if (modules.exists(theirs + "mlp.gate_proj")) {
    modules.fill(ours + "mlp1", {theirs + "mlp.gate_proj", theirs + "mlp.up_proj"});
  } else {
    modules.fill(ours + "mlp1", theirs, {"intermediate.dense", "mlp.weights_in", "mlp.fc1"});
  }
  modules.fill(ours + "mlp2", theirs, {"output.dense", "mlp.weights_out", "mlp.fc2", "mlp.down_proj"});
  modules.fill(ours + "mlp2/scale", {theirs + "layer_scale2.lambda1"});
}

void map_transformers_classifier(TorchModules& modules, VitShape& shape, const std::string& type) {
  modules.fill("classifier", "", {"classifier", "cls_classifier"});
  modules.fill("classifier/distilled", {"distillation_classifier"});
  shape.distilled_classifier = modules.exists("distillation_classifier");
  if (shape.distilled_classifier) shape.pooling = VitShape::Pooling::ClassAndDistillation;
  if (type.starts_with("dinov2") && modules.exists("classifier"))
    shape.pooling = VitShape::Pooling::ClassAndMean;
}

/// Returns the tensors that transformers' own classifiers do not use either.
std::vector<std::string> map_transformers(TorchModules& modules, VitShape& shape, const std::string& type) {
  const std::string body = modules.exists("embeddings.cls_token") ? "" : type + ".";
  const std::string embeddings = body + "embeddings.";
  modules.fill("stem/patches", {embeddings + "patch_embeddings.projection"});
  modules.fill("stem/class_token", {embeddings + "cls_token"});
  modules.fill("stem/distillation_token", {embeddings + "distillation_token"});
  modules.fill("stem/registers", {embeddings + "register_tokens"});
  modules.fill("stem/positions", {embeddings + "position_embeddings"});
  const std::string blocks = body + (modules.exists(body + "layers.0.mlp.fc2") ? "layers" : "encoder.layer");
  for (shape.depth = 0;; ++shape.depth) {
    map_transformers_block(modules, block_scope(shape.depth), fmt::format("{}.{}.", blocks, shape.depth));
    if (modules.size(block_scope(shape.depth) + "norm1", 0) == 0) break;
  }
  modules.fill("head/norm", {body + "layernorm"});
  map_transformers_classifier(modules, shape, type);
  return {embeddings + "mask_token", body + "pooler.dense.weight", body + "pooler.dense.bias"};
}

void map_siglip_block(TorchModules& modules, const std::string& ours, const std::string& theirs) {
  const std::string attention = theirs + "self_attn.";
  modules.fill(ours + "norm1", {theirs + "layer_norm1"});
  modules.fill(ours + "qkv", {attention + "q_proj", attention + "k_proj", attention + "v_proj"});
  modules.fill(ours + "projection", {attention + "out_proj"});
  modules.fill(ours + "norm2", {theirs + "layer_norm2"});
  modules.fill(ours + "mlp1", {theirs + "mlp.fc1"});
  modules.fill(ours + "mlp2", {theirs + "mlp.fc2"});
}

void map_siglip_encoder(TorchModules& modules, VitShape& shape, const std::string& body) {
  modules.fill("stem/positions", {body + "embeddings.position_embedding.weight"});
  const auto block = [&](int index) { return fmt::format("{}encoder.layers.{}.", body, index); };
  for (shape.depth = 0; modules.exists(block(shape.depth) + "layer_norm1"); ++shape.depth)
    map_siglip_block(modules, block_scope(shape.depth), block(shape.depth));
}

void map_siglip_pooling(TorchModules& modules, const std::string& head) {
  const std::string attention = head + "attention.";
  modules.fill("head/query", {head + "probe"});
  modules.fill("head/q", {attention + "q_proj"});
  modules.fill("head/kv", {attention + "k_proj", attention + "v_proj"});
  modules.fill("head/projection", {attention + "out_proj"});
  modules.fill("head/norm2", {head + "layernorm"});
  modules.fill("head/mlp1", {head + "mlp.fc1"});
  modules.fill("head/mlp2", {head + "mlp.fc2"});
}

/// Returns the tensors that transformers does not use either.
std::vector<std::string> map_siglip(TorchModules& modules, VitShape& shape, const ForeignWeights& weights) {
  const std::string body = modules.exists("post_layernorm") ? "" : "vision_model.";
  modules.fill("stem/patches", {body + "embeddings.patch_embedding"});
  map_siglip_encoder(modules, shape, body);
  modules.fill("head/norm", {body + "post_layernorm"});
  map_siglip_pooling(modules, body + "head.");
  modules.fill("classifier", {"classifier"});
  if (!modules.exists("classifier")) return {};

  // SiglipForImageClassification keeps the attention pooling, but classifies the mean of the patches.
  shape.pooling = VitShape::Pooling::Mean;
  std::vector<std::string> unused;
  for (const auto& [name, stored] : weights.shapes) {
    if (name.starts_with(body + "head.")) unused.push_back(name);
  }
  return unused;
}

/// The size that the weights were trained at, which may leave a few pixels that no patch covers.
int trained_image_size(int grid, int patch, const TorchConfig& config) {
  const int side = config.preprocessing ? config.preprocessing->shape().height : 0;
  return patch > 0 && side / patch == grid ? side : clamped_size(int64_t{grid} * patch);
}

void read_sizes(const TorchModules& modules, const TorchConfig& config, VitShape& shape) {
  const size_t token_axis = is_transformers_siglip(config) ? 0 : 1;
  const int patch_positions = modules.size("stem/positions", token_axis) - shape.prefix_positions();
  const auto grid = static_cast<int>(std::sqrt(std::max(patch_positions, 0)));
  shape.patch = modules.size("stem/patches", 2);
  shape.image_size = trained_image_size(grid, shape.patch, config);
  shape.mlp_width = modules.size("block1/mlp2", 1);
  shape.classes = modules.size("classifier", 0);
}

bool looks_like_a_vit(const ForeignWeights& weights) {
  return std::ranges::any_of(weights.shapes, [](const auto& entry) {
    const std::string& name = entry.first;
    return name == "blocks.0.attn.qkv.weight" || name.ends_with("embeddings.cls_token") ||
           name.ends_with("embeddings.patch_embedding.weight");
  });
}

}  // namespace

std::optional<WeightMap> map_torch_vit(const ForeignWeights& weights, const TorchConfig& config) {
  if (!looks_like_a_vit(weights)) return std::nullopt;
  std::optional<VitShape> shape = declared_vit(config);
  if (!shape) require_config(weights.path, "a vision transformer", "vit_small_patch16_224");

  TorchModules modules(weights);
  std::vector<std::string> ignored;
  if (config.library == TorchConfig::Library::Timm) {
    map_timm(modules, *shape);
  } else if (is_transformers_siglip(config)) {
    ignored = map_siglip(modules, *shape, weights);
  } else {
    ignored = map_transformers(modules, *shape, config.architecture);
  }
  read_sizes(modules, config, *shape);
  return WeightMap{as_architecture(*shape), shape->classes, modules.names_for(), ignored};
}

TextTowerMap map_torch_text_tower(const ForeignWeights& weights, const TorchConfig& config) {
  VitShape shape = declared_text_tower(config);
  TorchModules modules(weights);
  map_siglip_encoder(modules, shape, "text_model.");
  modules.fill("head/norm", {"text_model.final_layer_norm"});
  modules.fill("head/projection", {"text_model.head"});
  shape.mlp_width = modules.size("block1/mlp2", 1);
  return {shape, modules.size("head/projection", 0), modules.names_for()};
}

}  // namespace resnet
