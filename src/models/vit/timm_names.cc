#include "models/vit/timm_names.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "io/text.h"

namespace resnet {
namespace {

struct Size {
  int width, depth, heads, mlp_width;
};

constexpr Size kTiny = {192, 12, 3, 768};
constexpr Size kWee = {256, 14, 4, 1280};
constexpr Size kLittle = {320, 14, 5, 1792};
constexpr Size kSmall = {384, 12, 6, 1536};
constexpr Size kMedium = {512, 12, 8, 2048};
constexpr Size kBetwixt = {640, 12, 10, 2560};
constexpr Size kBase = {768, 12, 12, 3072};
constexpr Size kBasePlus = {896, 12, 14, 3584};
constexpr Size kSo150m = {896, 18, 14, 2304};
constexpr Size kLarge = {1024, 24, 16, 4096};
constexpr Size kSo400m = {1152, 27, 16, 4304};
constexpr Size kHuge = {1280, 32, 16, 5120};
constexpr Size kGiant = {1408, 40, 16, 6144};
constexpr Size kGiantOpt = {1536, 40, 16, 6144};
constexpr Size kGiantDino = {1536, 40, 24, 4096};
constexpr Size kGigantic = {1664, 48, 16, 8192};

constexpr int kUsualPatch = 16;

// The ways in which a network departs from the plain ViT.
void patch_positions(VitShape& s) { s.positions = VitShape::Positions::Patches; }
void no_class_token(VitShape& s) { s.class_token = false; }
void no_qkv_bias(VitShape& s) { s.qkv_bias = false; }
void no_final_norm(VitShape& s) { s.final_norm = VitShape::FinalNorm::None; }
void one_register(VitShape& s) { s.registers = 1; }
void four_registers(VitShape& s) { s.registers = 4; }
void rms_norm(VitShape& s) { s.norm = Norm::Rms; }
void tanh_gelu(VitShape& s) { s.activation = Activation::GeluTanh; }
void quick_gelu(VitShape& s) { s.activation = Activation::QuickGelu; }
void pool_all_tokens(VitShape& s) { s.pools_all_tokens = true; }
void layer_scale(VitShape& s) { s.layer_scale = 1e-5; }
void small_layer_scale(VitShape& s) { s.layer_scale = 1e-6; }
void large_layer_scale(VitShape& s) { s.layer_scale = 0.1; }

void swiglu(VitShape& s) {
  s.gated_mlp = true;
  s.activation = Activation::Silu;
}
void mean_then_norm(VitShape& s) {
  s.pooling = VitShape::Pooling::Mean;
  s.final_norm = VitShape::FinalNorm::AfterPooling;
}
void gap(VitShape& s) {
  no_class_token(s);
  s.pooling = VitShape::Pooling::Mean;
}
void map(VitShape& s) {
  no_class_token(s);
  s.pooling = VitShape::Pooling::Attention;
}
void gap_then_norm(VitShape& s) {
  no_class_token(s);
  mean_then_norm(s);
}
void distilled(VitShape& s) {
  s.distillation_token = true;
  s.pooling = VitShape::Pooling::ClassAndDistillation;
}
void clip(VitShape& s) {
  s.pre_norm = true;
  s.epsilon = 1e-5;
}
void deit3(VitShape& s) {
  patch_positions(s);
  small_layer_scale(s);
}
void flexivit(VitShape& s) {
  patch_positions(s);
  s.resampling = Resampling::Bilinear;
}
void dinov2_with_registers(VitShape& s) {
  patch_positions(s);
  layer_scale(s);
  four_registers(s);
}
void tipsv2(VitShape& s) {
  patch_positions(s);
  one_register(s);
  s.layer_scale = 1;
}
/// The networks of timm's own "searching for better baselines".
void sbb(VitShape& s) {
  patch_positions(s);
  layer_scale(s);
  gap_then_norm(s);
}
void beit3(VitShape& s) {
  mean_then_norm(s);
  s.inner_norms = true;
  s.epsilon = 1e-5;
}
void aimv2(VitShape& s) {
  gap(s);
  swiglu(s);
  rms_norm(s);
  s.epsilon = 1e-5;
  s.patch_norm = true;
  s.qkv_bias = false;
  s.projection_bias = false;
}

struct Row {
  /// timm's name. Without a patch size or a resolution, it stands for any.
  std::string_view name;
  Size size;
  std::array<void (*)(VitShape&), 4> departures = {};
};

constexpr auto kRows = std::to_array<Row>({
    {"vit_tiny", kTiny},
    {"vit_small", kSmall},
    {"vit_base", kBase},
    {"vit_large", kLarge},
    {"vit_huge", kHuge},
    {"vit_giant", kGiant},
    {"vit_gigantic", kGigantic},
    {"vit_base_miil", kBase, {no_qkv_bias}},
    {"vit_base_plus", kBasePlus, {layer_scale}},
    {"vit_small_36x1", {384, 36, 6, 1536}, {layer_scale}},

    {"deit_tiny", kTiny},
    {"deit_small", kSmall},
    {"deit_base", kBase},
    {"deit_tiny_distilled", kTiny, {distilled}},
    {"deit_small_distilled", kSmall, {distilled}},
    {"deit_base_distilled", kBase, {distilled}},
    {"deit3_small", kSmall, {deit3}},
    {"deit3_medium", kMedium, {deit3}},
    {"deit3_base", kBase, {deit3}},
    {"deit3_large", kLarge, {deit3}},
    {"deit3_huge", kHuge, {deit3}},

    {"vit_small_dinov2", kSmall, {layer_scale}},
    {"vit_base_dinov2", kBase, {layer_scale}},
    {"vit_large_dinov2", kLarge, {layer_scale}},
    {"vit_giant_dinov2", kGiantDino, {layer_scale, swiglu}},
    {"vit_small_reg4_dinov2", kSmall, {dinov2_with_registers}},
    {"vit_base_reg4_dinov2", kBase, {dinov2_with_registers}},
    {"vit_large_reg4_dinov2", kLarge, {dinov2_with_registers}},
    {"vit_giant_reg4_dinov2", kGiantDino, {dinov2_with_registers, swiglu}},
    {"vit_base_reg1_tipsv2", kBase, {tipsv2}},
    {"vit_large_reg1_tipsv2", kLarge, {tipsv2}},
    {"vit_so400m_reg1_tipsv2", kSo400m, {tipsv2}},
    {"vit_giant_reg1_tipsv2", kGiantDino, {tipsv2, swiglu}},

    {"vit_xsmall_clip", {256, 10, 4, 1024}, {clip}},
    {"vit_medium_clip", kMedium, {clip}},
    {"vit_betwixt_clip", kBetwixt, {clip}},
    {"vit_base_clip", kBase, {clip}},
    {"vit_base_plus_clip", kBasePlus, {clip}},
    {"vit_large_clip", kLarge, {clip}},
    {"vit_huge_clip", kHuge, {clip}},
    {"vit_giant_clip", kGiant, {clip}},
    {"vit_gigantic_clip", kGigantic, {clip}},
    {"vit_base_clip_quickgelu", kBase, {clip, quick_gelu}},
    {"vit_large_clip_quickgelu", kLarge, {clip, quick_gelu}},
    {"vit_huge_clip_quickgelu", kHuge, {clip, quick_gelu}},
    {"vit_gigantic_clip_quickgelu", kGigantic, {clip, quick_gelu}},

    // The sizes that came with SigLIP 2 have another activation.
    {"vit_base_patch16_siglip", kBase, {map}},
    {"vit_base_patch32_siglip", kBase, {map, tanh_gelu}},
    {"vit_large_patch16_siglip", kLarge, {map}},
    {"vit_large_patch16_siglip_512", kLarge, {map, tanh_gelu}},
    {"vit_so400m_patch14_siglip", kSo400m, {map}},
    {"vit_so400m_patch16_siglip", kSo400m, {map, tanh_gelu}},
    {"vit_giantopt_patch16_siglip", kGiantOpt, {map, tanh_gelu}},
    {"vit_base_patch16_siglip_gap", kBase, {gap}},
    {"vit_base_patch32_siglip_gap", kBase, {gap, tanh_gelu}},
    {"vit_large_patch16_siglip_gap", kLarge, {gap}},
    {"vit_large_patch16_siglip_gap_512", kLarge, {gap, tanh_gelu}},
    {"vit_so400m_patch14_siglip_gap", kSo400m, {gap}},
    {"vit_so400m_patch16_siglip_gap", kSo400m, {gap, tanh_gelu}},
    {"vit_giantopt_patch16_siglip_gap", kGiantOpt, {gap, tanh_gelu}},

    {"vit_medium_gap", kMedium, {gap, no_qkv_bias, small_layer_scale}},
    {"vit_betwixt_gap", kBetwixt, {gap, no_qkv_bias, small_layer_scale}},
    {"vit_base_gap", {768, 12, 16, 3072}, {gap}},
    {"vit_huge_gap", kHuge, {gap}},
    {"vit_giant_gap", kGiant, {gap}},
    {"vit_wee_reg1_gap", kWee, {sbb, one_register}},
    {"vit_little_reg1_gap", kLittle, {sbb, one_register}},
    {"vit_little_reg4_gap", kLittle, {sbb, four_registers}},
    {"vit_medium_reg1_gap", kMedium, {sbb, one_register}},
    {"vit_medium_reg4_gap", kMedium, {sbb, four_registers}},
    {"vit_mediumd_reg4_gap", {512, 20, 8, 2048}, {sbb, four_registers}},
    {"vit_betwixt_reg1_gap", kBetwixt, {sbb, one_register}},
    {"vit_betwixt_reg4_gap", kBetwixt, {sbb, four_registers}},
    {"vit_base_reg4_gap", kBase, {gap_then_norm, patch_positions, four_registers}},
    {"vit_so150m_reg4_gap", kSo150m, {gap, four_registers}},
    {"vit_so150m_reg4_map", kSo150m, {map, four_registers}},
    {"vit_so150m2_reg1_gap", {832, 21, 13, 2176}, {gap_then_norm, one_register, no_qkv_bias, layer_scale}},

    {"flexivit_small", kSmall, {flexivit}},
    {"flexivit_base", kBase, {flexivit}},
    {"flexivit_large", kLarge, {flexivit}},
    {"eva_large", kLarge, {mean_then_norm}},
    {"beit3_base", kBase, {beit3}},
    {"beit3_large", kLarge, {beit3}},
    {"beit3_giant", kGiant, {beit3}},
    {"aimv2_large", {1024, 24, 8, 2816}, {aimv2}},
    {"aimv2_huge", {1536, 24, 12, 4096}, {aimv2}},
    {"aimv2_1b", {2048, 24, 16, 5632}, {aimv2}},
    {"aimv2_3b", {3072, 24, 24, 8192}, {aimv2}},
    {"vit_intern300m", kLarge, {large_layer_scale, no_final_norm}},

    {"test_vit", {64, 6, 2, 192}},
    {"test_vit2", {64, 8, 2, 192}, {gap_then_norm, one_register, layer_scale}},
    {"test_vit3", {96, 9, 3, 192}, {map, one_register, layer_scale, pool_all_tokens}},
    {"test_vit4", {96, 9, 3, 288}, {gap_then_norm, one_register, layer_scale, rms_norm}},
});

/// "vit_base_patch16_clip_224" is also looked up as "vit_base_patch16_clip" and as "vit_base_clip".
struct ParsedName {
  std::string without_resolution;
  std::string without_patch;
  int patch = kUsualPatch;
};

ParsedName parse_name(const std::string& name) {
  constexpr std::string_view kPatch = "patch";
  std::vector<std::string> words;
  for (const auto word : std::views::split(name, '_')) words.emplace_back(word.begin(), word.end());

  ParsedName parsed;
  std::erase_if(words, [](const std::string& word) { return parse_integer(word).has_value(); });
  parsed.without_resolution = fmt::to_string(fmt::join(words, "_"));
  const auto word = std::ranges::find_if(words, [&](const auto& each) { return each.starts_with(kPatch); });
  if (word == words.end()) return parsed;
  const int64_t patch = parse_integer(word->substr(kPatch.size())).value_or(0);
  if (patch >= 1 && patch <= kMostPatch) {
    parsed.patch = static_cast<int>(patch);
    words.erase(word);
    parsed.without_patch = fmt::to_string(fmt::join(words, "_"));
  }
  return parsed;
}

VitShape shape_of(const Row& row, int patch) {
  VitShape shape = {.width = row.size.width,
                    .depth = row.size.depth,
                    .heads = row.size.heads,
                    .mlp_width = row.size.mlp_width,
                    .patch = patch};
  for (const auto depart : row.departures) {
    if (depart != nullptr) depart(shape);
  }
  return shape;
}

}  // namespace

std::optional<VitShape> vit_named(const std::string& name) {
  const ParsedName parsed = parse_name(name);
  for (const std::string& key : {name, parsed.without_resolution, parsed.without_patch}) {
    const auto* row = std::ranges::find(kRows, key, &Row::name);
    if (row != kRows.end()) return shape_of(*row, parsed.patch);
  }
  return std::nullopt;
}

}  // namespace resnet
