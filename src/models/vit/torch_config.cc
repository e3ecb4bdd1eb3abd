#include "models/vit/torch_config.h"

#include <nlohmann/json.hpp>

#include "core/error.h"
#include "models/common/torch_options.h"
#include "models/vit/timm_names.h"

namespace resnet {
namespace {

using FinalNorm = VitShape::FinalNorm;
using Pooling = VitShape::Pooling;
using Positions = VitShape::Positions;

std::string timm_name_of(Pooling pooling) {
  if (pooling == Pooling::Mean) return "avg";
  return pooling == Pooling::Attention ? "map" : "token";
}

void read_timm_pooling(TorchOptions& options, VitShape& shape) {
  const bool name_turns_fc_norm_off =
      shape.pooling == Pooling::Mean && shape.final_norm == FinalNorm::BeforePooling;
  const std::string usual = timm_name_of(shape.pooling);
  const std::string pool = options.global_pool(usual);
  if (pool != usual) {
    if (shape.distillation_token || (pool != "token" && pool != "avg" && pool != "map"))
      options.refuse("global_pool");
    shape.pooling = Pooling::ClassToken;
    if (pool == "avg") shape.pooling = Pooling::Mean;
    if (pool == "map") shape.pooling = Pooling::Attention;
  }
  options.read("pool_include_prefix", shape.pools_all_tokens);

  bool has_norm = shape.final_norm != FinalNorm::None;
  bool after_pooling = shape.pooling == Pooling::Mean && !name_turns_fc_norm_off;
  options.read("final_norm", has_norm);
  options.read("fc_norm", after_pooling);
  shape.final_norm = after_pooling ? FinalNorm::AfterPooling : FinalNorm::BeforePooling;
  if (!has_norm) shape.final_norm = FinalNorm::None;
}

void read_timm_tokens(TorchOptions& options, VitShape& shape) {
  options.read("class_token", shape.class_token);
  options.read("reg_tokens", shape.registers);
  options.require_square("img_size");
  bool patches_only = shape.positions == Positions::Patches;
  options.read("no_embed_class", patches_only);
  shape.positions = patches_only ? Positions::Patches : Positions::AllTokens;
  bool resamples_as_it_runs = false;
  options.read("dynamic_img_size", resamples_as_it_runs);
  if (resamples_as_it_runs) shape.resampling = Resampling::AntialiasedBicubic;
}

std::optional<VitShape> declared_by_timm(const TorchConfig& config) {
  std::optional<VitShape> shape = vit_named(config.architecture);
  if (!shape) return std::nullopt;
  TorchOptions options(config);
  options.read("embed_dim", shape->width);
  options.read("num_heads", shape->heads);
  options.read("act_layer", shape->activation);
  options.read("qkv_bias", shape->qkv_bias);
  options.read("proj_bias", shape->projection_bias);
  options.read("pre_norm", shape->pre_norm);
  options.read_or_zero("init_values", shape->layer_scale);
  read_timm_tokens(options, *shape);
  read_timm_pooling(options, *shape);
  options.refuse_unread({"depth", "patch_size", "mlp_ratio", "weight_init", "fix_init"});
  return shape;
}

void read_dinov2(TorchOptions& options, VitShape& shape) {
  options.read("use_swiglu_ffn", shape.gated_mlp);
  if (shape.gated_mlp) shape.activation = Activation::Silu;
  shape.layer_scale = 1;
}

void read_registers(TorchOptions& options, VitShape& shape) {
  shape.registers = 4;
  options.read("num_register_tokens", shape.registers);
  shape.positions = Positions::ClassAndPatches;
  shape.resampling = Resampling::AntialiasedBicubic;
}

void read_encoder(TorchOptions& options, VitShape& shape) {
  options.read("hidden_size", shape.width);
  options.read("num_attention_heads", shape.heads);
  options.read("hidden_act", shape.activation);
  options.read("layer_norm_eps", shape.epsilon);
  options.require_square("image_size");
}

TorchConfig config_of_tower(TorchConfig config, const char* key) {
  config.fields = std::make_shared<Json>(field_or(*config.fields, key, Json::object()));
  return config;
}

/// Also SigLIP 2 at a fixed size, which differs only in how it was trained. Both towers have the same keys.
VitShape declared_siglip(const TorchConfig& config) {
  // transformers' defaults, which the published configs leave out.
  VitShape shape = {.width = 768,
                    .heads = 12,
                    .class_token = false,
                    .resampling = Resampling::Bicubic,
                    .epsilon = 1e-6,
                    .activation = Activation::GeluTanh};
  TorchOptions options(config);
  read_encoder(options, shape);
  bool pools_by_attention = true;
  options.read("vision_use_head", pools_by_attention);
  shape.pooling = pools_by_attention ? Pooling::Attention : Pooling::Mean;
  return shape;
}

[[noreturn]] void refuse_naflex(const TorchConfig& config) {
  fail(
      "{}: SigLIP 2's NaFlex form (the model type '{}'), which gives each image a size of its own, is not "
      "implemented; use one of a fixed size, such as google/siglip2-base-patch16-224",
      config.source, config.architecture);
}

std::optional<VitShape> declared_by_transformers(const TorchConfig& config) {
  const std::string& type = config.architecture;
  if (type == "siglip") return declared_siglip(config_of_tower(config, "vision_config"));
  if (type == "siglip_vision_model") return declared_siglip(config);
  if (type == "siglip2" || type == "siglip2_vision_model") refuse_naflex(config);
  const bool has_registers = type == "dinov2_with_registers";
  const bool is_dinov2 = type == "dinov2" || has_registers;
  if (type != "vit" && type != "deit" && !is_dinov2) return std::nullopt;

  // transformers' defaults, for fields that a config leaves out.
  VitShape shape = {.width = 768,
                    .heads = 12,
                    .distillation_token = type == "deit",
                    .resampling = Resampling::Bicubic,
                    .epsilon = is_dinov2 ? 1e-6 : 1e-12};
  TorchOptions options(config);
  read_encoder(options, shape);
  options.read("qkv_bias", shape.qkv_bias);
  if (is_dinov2) read_dinov2(options, shape);
  if (has_registers) read_registers(options, shape);
  return shape;
}

}  // namespace

bool is_transformers_siglip(const TorchConfig& config) {
  return config.architecture == "siglip" || config.architecture == "siglip_vision_model";
}

VitShape declared_text_tower(const TorchConfig& config) {
  return declared_siglip(config_of_tower(config, "text_config"));
}

int declared_text_length(const TorchConfig& config) {
  constexpr int kUsualLength = 64, kMostLength = 1 << 16;
  const TorchConfig tower = config_of_tower(config, "text_config");
  TorchOptions options(tower);
  int length = kUsualLength;
  options.read("max_position_embeddings", length);
  if (length < 1 || length > kMostLength) options.refuse("max_position_embeddings");
  return length;
}

std::optional<VitShape> declared_vit(const TorchConfig& config) {
  if (config.library == TorchConfig::Library::None) return std::nullopt;
  return config.library == TorchConfig::Library::Timm ? declared_by_timm(config)
                                                      : declared_by_transformers(config);
}

}  // namespace resnet
