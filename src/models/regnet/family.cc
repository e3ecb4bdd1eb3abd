// RegNet X and Y (Radosavovic et al. 2020), Z (Dollar et al. 2021), and timm's pre-activation form, V.
#include "models/convnet/family.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace resnet {
namespace {

using convnet::Block;
using convnet::Conv;
using convnet::Layers;
using convnet::Norm;
using convnet::Pool;
using convnet::Residual;
using convnet::SqueezeExcite;

constexpr int kStages = 4;
constexpr int kStemFilters = 32;
constexpr int kInvertedExpansion = 4;
constexpr double kSqueezeRatio = 0.25;

enum class Kind {
  X,
  Y,        ///< X with squeeze-and-excitation
  Z,        ///< Y with SiLU, inverted bottlenecks, and no shortcut where the shape changes
  V,        ///< Y with SiLU, and the norm and activation before each convolution
  VPooled,  ///< V whose shortcuts pool in place of a stride
};
using enum Kind;

struct Design {
  std::string_view name;
  Kind kind;
  std::array<int, kStages> depths;
  std::array<int, kStages> widths;
  int group_size;
  int head_filters = 0;  ///< of a last convolution before the pool, if it has one

  bool pre_activation() const { return kind == V || kind == VPooled; }
  Activation activation() const { return kind == X || kind == Y ? Activation::Relu : Activation::Silu; }
};

constexpr auto kDesigns = std::to_array<Design>({
    {"regnetx_002", X, {1, 1, 4, 7}, {24, 56, 152, 368}, 8},
    {"regnetx_004", X, {1, 2, 7, 12}, {32, 64, 160, 384}, 16},
    {"regnetx_004_tv", X, {1, 2, 7, 12}, {32, 64, 160, 400}, 16},
    {"regnetx_006", X, {1, 3, 5, 7}, {48, 96, 240, 528}, 24},
    {"regnetx_008", X, {1, 3, 7, 5}, {64, 128, 288, 672}, 16},
    {"regnetx_016", X, {2, 4, 10, 2}, {72, 168, 408, 912}, 24},
    {"regnetx_032", X, {2, 6, 15, 2}, {96, 192, 432, 1008}, 48},
    {"regnetx_040", X, {2, 5, 14, 2}, {80, 240, 560, 1360}, 40},
    {"regnetx_064", X, {2, 4, 10, 1}, {168, 392, 784, 1624}, 56},
    {"regnetx_080", X, {2, 5, 15, 1}, {80, 240, 720, 1920}, 120},
    {"regnetx_120", X, {2, 5, 11, 1}, {224, 448, 896, 2240}, 112},
    {"regnetx_160", X, {2, 6, 13, 1}, {256, 512, 896, 2048}, 128},
    {"regnetx_320", X, {2, 7, 13, 1}, {336, 672, 1344, 2520}, 168},
    {"regnety_002", Y, {1, 1, 4, 7}, {24, 56, 152, 368}, 8},
    {"regnety_004", Y, {1, 3, 6, 6}, {48, 104, 208, 440}, 8},
    {"regnety_006", Y, {1, 3, 7, 4}, {48, 112, 256, 608}, 16},
    {"regnety_008", Y, {1, 3, 8, 2}, {64, 128, 320, 768}, 16},
    {"regnety_008_tv", Y, {1, 3, 8, 2}, {64, 144, 320, 784}, 16},
    {"regnety_016", Y, {2, 6, 17, 2}, {48, 120, 336, 888}, 24},
    {"regnety_032", Y, {2, 5, 13, 1}, {72, 216, 576, 1512}, 24},
    {"regnety_040", Y, {2, 6, 12, 2}, {128, 192, 512, 1088}, 64},
    {"regnety_064", Y, {2, 7, 14, 2}, {144, 288, 576, 1296}, 72},
    {"regnety_080", Y, {2, 4, 10, 1}, {168, 448, 896, 2016}, 56},
    {"regnety_080_tv", Y, {2, 4, 10, 1}, {224, 448, 896, 2016}, 56},
    {"regnety_120", Y, {2, 5, 11, 1}, {224, 448, 896, 2240}, 112},
    {"regnety_160", Y, {2, 4, 11, 1}, {224, 448, 1232, 3024}, 112},
    {"regnety_320", Y, {2, 5, 12, 1}, {232, 696, 1392, 3712}, 232},
    {"regnety_640", Y, {2, 5, 12, 1}, {328, 984, 1968, 4920}, 328},
    {"regnety_1280", Y, {2, 7, 17, 1}, {528, 1056, 2904, 7392}, 264},
    {"regnety_2560", Y, {2, 7, 17, 1}, {746, 1492, 4103, 10444}, 373},
    {"regnetv_040", V, {2, 6, 12, 2}, {128, 192, 512, 1088}, 64},
    {"regnetv_064", VPooled, {2, 7, 14, 2}, {144, 288, 576, 1296}, 72},
    {"regnetz_005", Z, {1, 4, 9, 7}, {16, 40, 104, 256}, 4, 1024},
    {"regnetz_040", Z, {2, 6, 14, 6}, {48, 104, 240, 528}, 8},
    {"regnetz_040_h", Z, {2, 6, 14, 6}, {48, 104, 240, 528}, 8, 1536},
});

/// One block's place in its network. A stage's first block strides.
struct Place {
  std::string scope;
  int inputs;
  int outputs;
  int stride;
};

Conv grouped_conv(const char* name, const Design& design, int filters, int stride) {
  return {name, 3, filters, stride, filters / std::min(design.group_size, filters)};
}

SqueezeExcite squeeze_excite(const Design& design, const Place& place) {
  return {"se/fc1", "se/fc2", static_cast<int>(std::nearbyint(place.inputs * kSqueezeRatio)),
          design.activation()};
}

Block bottleneck(const Design& design, const Place& place) {
  const Activation activation = design.activation();
  const int inner = design.kind == Z ? kInvertedExpansion * place.outputs : place.outputs;
  Layers branch = {Conv{"conv1/conv", 1, inner}, Norm{"conv1/bn", activation},
                   grouped_conv("conv2/conv", design, inner, place.stride), Norm{"conv2/bn", activation}};
  if (design.kind != X) branch.emplace_back(squeeze_excite(design, place));
  add_conv_norm(branch, Conv{"conv3/conv", 1, place.outputs}, {.name = "conv3/bn", .ends_branch = true});
  if (design.kind == Z) return {place.scope, branch, place.stride == 1 ? Residual::Always : Residual::Never};

  Layers shortcut;
  if (place.stride > 1)
    shortcut = {Conv{"downsample/conv", 1, place.outputs, place.stride}, Norm{"downsample/bn"}};
  return {place.scope, branch, Residual::Always, shortcut, activation};
}

/// Without its first norm, which the shortcut also follows.
Block pre_activation_bottleneck(const Design& design, const Place& place) {
  const Layers branch = {Conv{"conv1", 1, place.outputs},
                         Norm{"norm2", design.activation()},
                         grouped_conv("conv2", design, place.outputs, place.stride),
                         squeeze_excite(design, place),
                         Norm{"norm3", design.activation()},
                         Conv{"conv3", 1, place.outputs}};
  Layers shortcut;
  if (place.stride > 1 && design.kind == VPooled) {
    shortcut = {Pool::AverageCeil, Conv{"downsample/1", 1, place.outputs}};
  } else if (place.stride > 1) {
    shortcut = {Conv{"downsample", 1, place.outputs, place.stride}};
  }
  return {place.scope, branch, Residual::Always, shortcut};
}

Block stem(const Design& design) {
  if (design.pre_activation()) return {"stem", {Conv{"stem", 3, kStemFilters, 2}}};
  return {"stem", {Conv{"stem/conv", 3, kStemFilters, 2}, Norm{"stem/bn", design.activation()}}};
}

/// What comes between the last block and the pool.
Block head(const Design& design) {
  if (design.head_filters > 0)
    return {"head",
            {Conv{"final_conv/conv", 1, design.head_filters}, Norm{"final_conv/bn", design.activation()}}};
  const bool already_activated = design.kind == X || design.kind == Y;
  if (already_activated) return {"head"};
  return {.scope = "head", .activation = design.activation()};
}

convnet::Layout lay_out_regnet(const Design& design, const convnet::Depths& depths) {
  std::vector<Block> blocks = {stem(design)};
  int channels = kStemFilters;
  for (int stage = 0; stage < kStages; ++stage) {
    const int depth = stage < std::ssize(depths) ? depths[stage] : design.depths.at(stage);
    for (int index = 0; index < depth; ++index) {
      const Place place = {convnet::block_scope(stage, index), channels, design.widths.at(stage),
                           index == 0 ? 2 : 1};
      if (design.pre_activation()) {
        blocks.push_back({place.scope, {Norm{"norm1", design.activation()}}});
        blocks.push_back(pre_activation_bottleneck(design, place));
      } else {
        blocks.push_back(bottleneck(design, place));
      }
      channels = place.outputs;
    }
  }
  blocks.push_back(head(design));
  blocks.push_back({"head", {Pool::Global}});
  return {.blocks = std::move(blocks)};
}

class RegNetFamily : public convnet::LayoutFamily {
 public:
  std::string_view name() const override { return "regnet"; }

 protected:
  std::optional<convnet::Layout> lay_out(const std::string& name,
                                         const convnet::Depths& depths) const override {
    const auto* design = std::ranges::find(kDesigns, name, &Design::name);
    if (design == kDesigns.end()) return std::nullopt;
    return lay_out_regnet(*design, depths);
  }

  convnet::TimmNaming naming() const override {
    return {.block = "s{}.b{}.", .first_stage = 1, .first_block = 1, .classifier = "head.fc"};
  }

  void refuse_unread(const TorchOptions& options) const override {
    options.refuse_unread({"depth", "w0", "wa", "wm", "group_size", "group_min_ratio", "bottle_ratio",
                           "se_ratio", "stem_width", "num_features", "zero_init_last"});
  }

  std::optional<std::string> name_by_shapes(const ForeignWeights& weights) const override {
    if (weights.shapes.contains("s1.b1.conv1.conv.weight") || weights.shapes.contains("s1.b1.conv1.weight"))
      require_config(weights.path, "a RegNet", "regnety_016");
    return std::nullopt;
  }
};

}  // namespace

const Family& regnet_family() {
  static const RegNetFamily family;
  return family;
}

}  // namespace resnet
