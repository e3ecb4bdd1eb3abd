#include "models/convnext/timm_names.h"

#include <algorithm>
#include <array>

namespace resnet {
namespace {

struct Size {
  std::array<int, 4> depths;
  std::array<int, 4> widths;
};

constexpr Size doubling(std::array<int, 4> depths, int width) {
  return {depths, {width, 2 * width, 4 * width, 8 * width}};
}

constexpr Size kZepto = doubling({2, 2, 4, 2}, 32);
constexpr Size kAtto = doubling({2, 2, 6, 2}, 40);
constexpr Size kFemto = doubling({2, 2, 6, 2}, 48);
constexpr Size kPico = doubling({2, 2, 6, 2}, 64);
constexpr Size kNano = doubling({2, 2, 8, 2}, 80);
constexpr Size kTiny = doubling({3, 3, 9, 3}, 96);
constexpr Size kSmall = doubling({3, 3, 27, 3}, 96);
constexpr Size kBase = doubling({3, 3, 27, 3}, 128);
constexpr Size kLarge = doubling({3, 3, 27, 3}, 192);
constexpr Size kShallowTest = {{1, 1, 1, 1}, {32, 64, 96, 128}};

// The ways in which a network departs from the plain ConvNeXt.
void rms_norm(ConvNextShape& s) { s.norm = Norm::Rms; }
void simple_norm(ConvNextShape& s) { s.norm = Norm::Simple; }
void larger_epsilon(ConvNextShape& s) { s.epsilon = s.head_epsilon = 1e-5; }
void norm_before_pooling(ConvNextShape& s) { s.norm_before_pooling = true; }
void hidden_layer(ConvNextShape& s) { s.head_width = s.widths.back(); }
void use_tanh_gelu(ConvNextShape& s) { s.activation = Activation::GeluTanh; }
void use_silu(ConvNextShape& s) { s.activation = Activation::Silu; }
void shrinking_kernels(ConvNextShape& s) { s.kernel_sizes = {7, 5, 5, 3}; }

void v2(ConvNextShape& s) {
  s.response_norm = true;
  s.layer_scale = 0;
}
void overlapping_stem(ConvNextShape& s) {
  s.stem = ConvNextShape::Stem::Overlapping;
  s.stem_width = s.widths.front();
}
/// Half as wide at first, rounded up to a multiple of 8.
void tiered_stem(ConvNextShape& s) {
  s.stem = ConvNextShape::Stem::Overlapping;
  s.stem_width = (s.widths.front() / 2 + 7) / 8 * 8;
}
void activated_stem(ConvNextShape& s) {
  overlapping_stem(s);
  s.stem = ConvNextShape::Stem::OverlappingActivated;
}

struct Row {
  std::string_view name;
  Size size;
  std::array<void (*)(ConvNextShape&), 3> departures = {};
};

constexpr auto kRows = std::to_array<Row>({
    {"convnext_zepto_rms", kZepto, {simple_norm}},
    {"convnext_zepto_rms_ols", kZepto, {simple_norm, activated_stem}},
    {"convnext_atto", kAtto},
    {"convnext_atto_ols", kAtto, {tiered_stem}},
    {"convnext_atto_rms", kAtto, {rms_norm}},
    {"convnext_femto", kFemto},
    {"convnext_femto_ols", kFemto, {tiered_stem}},
    {"convnext_pico", kPico},
    {"convnext_pico_ols", kPico, {tiered_stem}},
    {"convnext_nano", kNano},
    {"convnext_nano_ols", kNano, {overlapping_stem}},
    {"convnext_tiny", kTiny},
    {"convnext_tiny_hnf", kTiny, {norm_before_pooling}},
    {"convnext_small", kSmall},
    {"convnext_base", kBase},
    {"convnext_large", kLarge},
    {"convnext_large_mlp", kLarge, {hidden_layer}},
    {"convnext_xlarge", doubling({3, 3, 27, 3}, 256)},
    {"convnext_xxlarge", doubling({3, 4, 30, 3}, 384), {larger_epsilon}},

    {"convnextv2_atto", kAtto, {v2}},
    {"convnextv2_femto", kFemto, {v2}},
    {"convnextv2_pico", kPico, {v2}},
    {"convnextv2_nano", kNano, {v2}},
    {"convnextv2_tiny", kTiny, {v2}},
    {"convnextv2_small", kSmall, {v2}},
    {"convnextv2_base", kBase, {v2}},
    {"convnextv2_large", kLarge, {v2}},
    {"convnextv2_huge", doubling({3, 3, 27, 3}, 352), {v2}},

    {"test_convnext", {{1, 2, 4, 2}, {24, 32, 48, 64}}, {larger_epsilon, use_tanh_gelu}},
    {"test_convnext2", kShallowTest, {larger_epsilon, use_tanh_gelu}},
    {"test_convnext3", kShallowTest, {larger_epsilon, use_silu, shrinking_kernels}},
});

}  // namespace

std::optional<ConvNextShape> convnext_named(std::string_view name) {
  const auto* row = std::ranges::find(kRows, name, &Row::name);
  if (row == kRows.end()) return std::nullopt;
  ConvNextShape shape = {.depths = {row->size.depths.begin(), row->size.depths.end()},
                         .widths = {row->size.widths.begin(), row->size.widths.end()}};
  for (const auto depart : row->departures) {
    if (depart != nullptr) depart(shape);
  }
  return shape;
}

}  // namespace resnet
