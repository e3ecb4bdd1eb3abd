// The published designs, and timm's names for them at each width and depth.
// A row is {kind, repeats, kernel size, stride, expansion, filters, squeeze ratio}.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "models/efficientnet/design.h"

namespace resnet::efficientnet {
namespace {

using enum Kind;
using convnet::Pool;
using Designs = std::map<std::string, Design>;

constexpr double kTensorFlowEpsilon = 1e-3;

Row no_shortcut(Row row) {
  row.shortcut = false;
  return row;
}

Row grouped(Row row, int group_size) {
  row.group_size = group_size;
  return row;
}

Row mixed(Row row, int sizes, int expansion_parts, int projection_parts) {
  row.mixed_sizes = sizes;
  row.expansion_parts = expansion_parts;
  row.projection_parts = projection_parts;
  return row;
}

Row universal(int repeats, int first_size, int size, int stride, double expansion, int filters) {
  Row row = {Universal, repeats, size, stride, expansion, filters};
  row.first_size = first_size;
  return row;
}

Design scaled(Design design, double width, double depth = 1) {
  design.width = width;
  design.depth = depth;
  return design;
}

Design with_fixed_stem(Design design) {
  design.stem_scaling = Scaling::Fixed;
  return design;
}

/// Only the inner stages grow.
Design with_fixed_ends(Design design) {
  design.stem_scaling = Scaling::Fixed;
  design.head_scaling = Scaling::Fixed;
  design.fixed_end_depths = true;
  return design;
}

Design with_anti_alias(Design design, Pool pool) {
  design.anti_alias = pool;
  return design;
}

Design with_tensorflow_epsilon(Design design) {
  design.epsilon = kTensorFlowEpsilon;
  return design;
}

Design from_tensorflow(Design design) {
  design.same_padding = true;
  return with_tensorflow_epsilon(std::move(design));
}

/// Gives the stages from `first` to before `end` an activation of their own.
Design with_activation(Design design, Activation activation, size_t first, size_t end) {
  for (size_t stage = first; stage < end; ++stage) {
    for (Row& row : design.stages[stage]) row.activation = activation;
  }
  return design;
}

/// Adds the network, and under "tf_NAME" its form with TensorFlow's padding and epsilon.
void add_both(Designs& designs, const std::string& name, const Design& design) {
  designs[name] = design;
  designs["tf_" + name] = from_tensorflow(design);
}

// Tan and Le 2019.
void add_efficientnets(Designs& designs) {
  const Design b0 = {.stages = {{{Separable, 1, 3, 1, 1, 16, 0.25}},
                                {{Inverted, 2, 3, 2, 6, 24, 0.25}},
                                {{Inverted, 2, 5, 2, 6, 40, 0.25}},
                                {{Inverted, 3, 3, 2, 6, 80, 0.25}},
                                {{Inverted, 3, 5, 1, 6, 112, 0.25}},
                                {{Inverted, 4, 5, 2, 6, 192, 0.25}},
                                {{Inverted, 1, 3, 1, 6, 320, 0.25}}},
                     .activation = Activation::Silu,
                     .head_scaling = Scaling::Scaled};
  add_both(designs, "efficientnet_b0", b0);
  add_both(designs, "efficientnet_b1", scaled(b0, 1.0, 1.1));
  add_both(designs, "efficientnet_b2", scaled(b0, 1.1, 1.2));
  add_both(designs, "efficientnet_b3", scaled(b0, 1.2, 1.4));
  add_both(designs, "efficientnet_b4", scaled(b0, 1.4, 1.8));
  add_both(designs, "efficientnet_b5", scaled(b0, 1.6, 2.2));
  add_both(designs, "efficientnet_b6", scaled(b0, 1.8, 2.6));
  add_both(designs, "efficientnet_b7", scaled(b0, 2.0, 3.1));
  add_both(designs, "efficientnet_b8", scaled(b0, 2.2, 3.6));
  add_both(designs, "efficientnet_l2", scaled(b0, 4.3, 5.3));
  designs["efficientnet_blur_b0"] = with_anti_alias(b0, Pool::BlurZeroPadded);

  Design in_groups = b0;
  in_groups.divisor = 16;
  for (Stage& stage : in_groups.stages) stage[0].group_size = 16;
  designs["efficientnet_b0_g16_evos"] = in_groups;  // despite its name, it has batch norm

  // Han et al. 2020.
  Design tiny = with_fixed_stem(b0);
  tiny.head_scaling = Scaling::OnlyUp;
  tiny.depth_to_nearest = true;
  designs["tinynet_a"] = scaled(tiny, 1.0, 1.2);
  designs["tinynet_b"] = scaled(tiny, 0.75, 1.1);
  designs["tinynet_c"] = scaled(tiny, 0.54, 0.85);
  designs["tinynet_d"] = scaled(tiny, 0.54, 0.695);
  designs["tinynet_e"] = scaled(tiny, 0.51, 0.6);

  Design lite = with_fixed_ends(b0);
  lite.activation = Activation::Relu6;
  for (Stage& stage : lite.stages) stage[0].squeeze = 0;
  add_both(designs, "efficientnet_lite0", lite);
  add_both(designs, "efficientnet_lite1", scaled(lite, 1.0, 1.1));
  add_both(designs, "efficientnet_lite2", scaled(lite, 1.1, 1.2));
  add_both(designs, "efficientnet_lite3", scaled(lite, 1.2, 1.4));
  add_both(designs, "efficientnet_lite4", scaled(lite, 1.4, 1.8));
}

void add_edge_efficientnets(Designs& designs) {
  Design small = {.stages = {{no_shortcut({Fused, 1, 3, 1, 4, 24})},
                             {{Fused, 2, 3, 2, 8, 32}},
                             {{Fused, 4, 3, 2, 8, 48}},
                             {{Inverted, 5, 5, 2, 8, 96}},
                             {{Inverted, 4, 5, 1, 8, 144}},
                             {{Inverted, 2, 5, 2, 8, 192}}},
                  .head_scaling = Scaling::Scaled};
  small.stages[0][0].expands_filters = true;
  add_both(designs, "efficientnet_es", small);
  add_both(designs, "efficientnet_em", scaled(small, 1.0, 1.1));
  add_both(designs, "efficientnet_el", scaled(small, 1.2, 1.4));
  // These are pruned by weights of zero, and keep their shapes.
  designs["efficientnet_es_pruned"] = designs["efficientnet_es"];
  designs["efficientnet_el_pruned"] = designs["efficientnet_el"];
}

Design efficientnet_v2(int stem_filters, std::vector<Stage> stages) {
  return {.stages = std::move(stages),
          .activation = Activation::Silu,
          .stem_filters = stem_filters,
          .head_scaling = Scaling::Scaled};
}

// Tan and Le 2021.
void add_efficientnets_v2(Designs& designs) {
  const Design small = efficientnet_v2(24, {{{Plain, 2, 3, 1, 1, 24}},
                                            {{Fused, 4, 3, 2, 4, 48}},
                                            {{Fused, 4, 3, 2, 4, 64}},
                                            {{Inverted, 6, 3, 2, 4, 128, 0.25}},
                                            {{Inverted, 9, 3, 1, 6, 160, 0.25}},
                                            {{Inverted, 15, 3, 2, 6, 256, 0.25}}});
  const Design medium = efficientnet_v2(24, {{{Plain, 3, 3, 1, 1, 24}},
                                             {{Fused, 5, 3, 2, 4, 48}},
                                             {{Fused, 5, 3, 2, 4, 80}},
                                             {{Inverted, 7, 3, 2, 4, 160, 0.25}},
                                             {{Inverted, 14, 3, 1, 6, 176, 0.25}},
                                             {{Inverted, 18, 3, 2, 6, 304, 0.25}},
                                             {{Inverted, 5, 3, 1, 6, 512, 0.25}}});
  const Design large = efficientnet_v2(32, {{{Plain, 4, 3, 1, 1, 32}},
                                            {{Fused, 7, 3, 2, 4, 64}},
                                            {{Fused, 7, 3, 2, 4, 96}},
                                            {{Inverted, 10, 3, 2, 4, 192, 0.25}},
                                            {{Inverted, 19, 3, 1, 6, 224, 0.25}},
                                            {{Inverted, 25, 3, 2, 6, 384, 0.25}},
                                            {{Inverted, 7, 3, 1, 6, 640, 0.25}}});
  const Design extra_large = efficientnet_v2(32, {{{Plain, 4, 3, 1, 1, 32}},
                                                  {{Fused, 8, 3, 2, 4, 64}},
                                                  {{Fused, 8, 3, 2, 4, 96}},
                                                  {{Inverted, 16, 3, 2, 4, 192, 0.25}},
                                                  {{Inverted, 24, 3, 1, 6, 256, 0.25}},
                                                  {{Inverted, 32, 3, 2, 6, 512, 0.25}},
                                                  {{Inverted, 8, 3, 1, 6, 640, 0.25}}});
  add_both(designs, "efficientnetv2_s", small);
  add_both(designs, "efficientnetv2_m", medium);
  add_both(designs, "efficientnetv2_l", large);
  add_both(designs, "efficientnetv2_xl", extra_large);

  designs["efficientnetv2_rw_t"] = scaled(small, 0.8, 0.9);
  Design rw = small;
  rw.stages.front()[0].kind = Fused;
  rw.stages.back()[0].filters = 272;
  rw.head_filters = 1792;
  designs["efficientnetv2_rw_s"] = rw;
  const std::array<int, 6> rw_m_depths = {3, 5, 5, 8, 15, 24};
  for (size_t stage = 0; stage < rw_m_depths.size(); ++stage)
    rw.stages[stage][0].repeats = rw_m_depths[stage];
  designs["efficientnetv2_rw_m"] = scaled(rw, 1.2);

  Design b0 = from_tensorflow(efficientnet_v2(32, {{{Plain, 1, 3, 1, 1, 16}},
                                                   {{Fused, 2, 3, 2, 4, 32}},
                                                   {{Fused, 2, 3, 2, 4, 48}},
                                                   {{Inverted, 3, 3, 2, 4, 96, 0.25}},
                                                   {{Inverted, 5, 3, 1, 6, 112, 0.25}},
                                                   {{Inverted, 8, 3, 2, 6, 192, 0.25}}}));
  b0.least_share = 0;
  designs["tf_efficientnetv2_b0"] = b0;
  designs["tf_efficientnetv2_b1"] = scaled(b0, 1.0, 1.1);
  designs["tf_efficientnetv2_b2"] = scaled(b0, 1.1, 1.2);
  designs["tf_efficientnetv2_b3"] = scaled(b0, 1.2, 1.4);

  Design test = efficientnet_v2(24, {{{Plain, 1, 3, 1, 1, 16}},
                                     {{Fused, 1, 3, 2, 4, 24}},
                                     {{Fused, 1, 3, 2, 4, 32}},
                                     {{Inverted, 1, 3, 2, 4, 48, 0.25}},
                                     {{Inverted, 1, 3, 2, 4, 64, 0.25}}});
  test.head_filters = 256;
  designs["test_efficientnet"] = test;
}

/// Adds "PREFIX_075" for a width of 75%, and so on.
void add_widths(Designs& designs, std::string_view prefix, const Design& design,
                std::initializer_list<int> percents) {
  for (const int percent : percents)
    designs[fmt::format("{}_{:03}", prefix, percent)] = scaled(design, percent / 100.0);
}

// Tan et al. 2019, Wu et al. 2019 and Stamoulis et al. 2019.
void add_searched_nets(Designs& designs) {
  const Design a1 = {.stages = {{no_shortcut({Separable, 1, 3, 1, 1, 16})},
                                {{Inverted, 2, 3, 2, 6, 24}},
                                {{Inverted, 3, 5, 2, 3, 40, 0.25}},
                                {{Inverted, 4, 3, 2, 6, 80}},
                                {{Inverted, 2, 3, 1, 6, 112, 0.25}},
                                {{Inverted, 3, 5, 2, 6, 160, 0.25}},
                                {{Inverted, 1, 3, 1, 6, 320}}}};
  const Design b1 = {.stages = {{no_shortcut({Separable, 1, 3, 1, 1, 16})},
                                {{Inverted, 3, 3, 2, 3, 24}},
                                {{Inverted, 3, 5, 2, 3, 40}},
                                {{Inverted, 3, 5, 2, 6, 80}},
                                {{Inverted, 2, 3, 1, 6, 96}},
                                {{Inverted, 4, 5, 2, 6, 192}},
                                {no_shortcut({Inverted, 1, 3, 1, 6, 320})}}};
  add_widths(designs, "semnasnet", a1, {50, 75, 100, 140});
  add_widths(designs, "mnasnet", b1, {50, 75, 100, 140});
  designs["mnasnet_small"] = {.stages = {{{Separable, 1, 3, 1, 1, 8}},
                                         {{Inverted, 1, 3, 2, 3, 16}},
                                         {{Inverted, 2, 3, 2, 6, 16}},
                                         {{Inverted, 4, 5, 2, 6, 32, 0.25}},
                                         {{Inverted, 3, 3, 1, 6, 32, 0.25}},
                                         {{Inverted, 3, 5, 2, 6, 88, 0.25}},
                                         {{Inverted, 1, 3, 1, 6, 144}}},
                              .stem_filters = 8};
  // timm takes this epsilon whenever it loads weights.
  designs["fbnetc_100"] = {
      .stages = {{{Inverted, 1, 3, 1, 1, 16}},
                 {{Inverted, 1, 3, 2, 6, 24}, {Inverted, 2, 3, 1, 1, 24}},
                 {{Inverted, 1, 5, 2, 6, 32},
                  {Inverted, 1, 5, 1, 3, 32},
                  {Inverted, 1, 5, 1, 6, 32},
                  {Inverted, 1, 3, 1, 6, 32}},
                 {{Inverted, 1, 5, 2, 6, 64}, {Inverted, 1, 5, 1, 3, 64}, {Inverted, 2, 5, 1, 6, 64}},
                 {{Inverted, 3, 5, 1, 6, 112}, {Inverted, 1, 5, 1, 3, 112}},
                 {{Inverted, 4, 5, 2, 6, 184}},
                 {{Inverted, 1, 3, 1, 6, 352}}},
      .stem_filters = 16,
      .head_filters = 1984,
      .epsilon = kTensorFlowEpsilon};
  designs["spnasnet_100"] = {.stages = {{no_shortcut({Separable, 1, 3, 1, 1, 16})},
                                        {{Inverted, 3, 3, 2, 3, 24}},
                                        {{Inverted, 1, 5, 2, 6, 40}, {Inverted, 3, 3, 1, 3, 40}},
                                        {{Inverted, 1, 5, 2, 6, 80}, {Inverted, 3, 3, 1, 3, 80}},
                                        {{Inverted, 1, 5, 1, 6, 96}, {Inverted, 3, 5, 1, 3, 96}},
                                        {{Inverted, 4, 5, 2, 6, 192}},
                                        {no_shortcut({Inverted, 1, 3, 1, 6, 320})}}};
}

Design mixnet(int stem_filters, std::vector<Stage> stages) {
  const Design design = {.stages = std::move(stages),
                         .stem_filters = stem_filters,
                         .head_filters = 1536,
                         .depth_to_nearest = true};
  return with_activation(design, Activation::Silu, 2, design.stages.size());
}

// Tan and Le 2019, MixConv.
void add_mixnets(Designs& designs) {
  const Design small = mixnet(
      16,
      {{{Separable, 1, 3, 1, 1, 16}},
       {mixed({Inverted, 1, 3, 2, 6, 24}, 1, 2, 2), mixed({Inverted, 1, 3, 1, 3, 24}, 1, 2, 2)},
       {mixed({Inverted, 1, 3, 2, 6, 40, 0.5}, 3, 1, 1), mixed({Inverted, 3, 3, 1, 6, 40, 0.5}, 2, 2, 2)},
       {mixed({Inverted, 1, 3, 2, 6, 80, 0.25}, 3, 1, 2), mixed({Inverted, 2, 3, 1, 6, 80, 0.25}, 2, 1, 2)},
       {mixed({Inverted, 1, 3, 1, 6, 120, 0.5}, 3, 2, 2), mixed({Inverted, 2, 3, 1, 3, 120, 0.5}, 4, 2, 2)},
       {mixed({Inverted, 1, 3, 2, 6, 200, 0.5}, 5, 1, 1), mixed({Inverted, 2, 3, 1, 6, 200, 0.5}, 4, 1, 2)}});
  const Design medium = mixnet(
      24,
      {{{Separable, 1, 3, 1, 1, 24}},
       {mixed({Inverted, 1, 3, 2, 6, 32}, 3, 2, 2), mixed({Inverted, 1, 3, 1, 3, 32}, 1, 2, 2)},
       {mixed({Inverted, 1, 3, 2, 6, 40, 0.5}, 4, 1, 1), mixed({Inverted, 3, 3, 1, 6, 40, 0.5}, 2, 2, 2)},
       {mixed({Inverted, 1, 3, 2, 6, 80, 0.25}, 3, 1, 1), mixed({Inverted, 3, 3, 1, 6, 80, 0.25}, 4, 2, 2)},
       {{Inverted, 1, 3, 1, 6, 120, 0.5}, mixed({Inverted, 3, 3, 1, 3, 120, 0.5}, 4, 2, 2)},
       {mixed({Inverted, 1, 3, 2, 6, 200, 0.5}, 4, 1, 1), mixed({Inverted, 3, 3, 1, 6, 200, 0.5}, 4, 1, 2)}});
  add_both(designs, "mixnet_s", small);
  add_both(designs, "mixnet_m", medium);
  add_both(designs, "mixnet_l", scaled(medium, 1.3));
  designs["mixnet_xl"] = scaled(medium, 1.6, 1.2);
  designs["mixnet_xxl"] = scaled(medium, 2.4, 1.3);
}

// Howard et al. 2017 and Sandler et al. 2018.
void add_mobilenets_v1_v2(Designs& designs) {
  Design v1 = {.stages = {{{SeparableActivated, 1, 3, 1, 1, 64}},
                          {{SeparableActivated, 2, 3, 2, 1, 128}},
                          {{SeparableActivated, 2, 3, 2, 1, 256}},
                          {{SeparableActivated, 6, 3, 2, 1, 512}},
                          {{SeparableActivated, 2, 3, 2, 1, 1024}}},
               .activation = Activation::Relu6,
               .head = Head::None,
               .head_filters = 1024};
  add_widths(designs, "mobilenetv1", v1, {100, 125});
  v1.head = Head::BeforePool;
  designs["mobilenetv1_100h"] = v1;

  const Design v2 = {.stages = {{{Separable, 1, 3, 1, 1, 16}},
                                {{Inverted, 2, 3, 2, 6, 24}},
                                {{Inverted, 3, 3, 2, 6, 32}},
                                {{Inverted, 4, 3, 2, 6, 64}},
                                {{Inverted, 3, 3, 1, 6, 96}},
                                {{Inverted, 3, 3, 2, 6, 160}},
                                {{Inverted, 1, 3, 1, 6, 320}}},
                     .activation = Activation::Relu6,
                     .head_scaling = Scaling::OnlyUp};
  add_widths(designs, "mobilenetv2", v2, {35, 50, 75, 100, 140});
  designs["mobilenetv2_110d"] = scaled(with_fixed_ends(v2), 1.1, 1.2);
  designs["mobilenetv2_120d"] = scaled(with_fixed_ends(v2), 1.2, 1.4);
}

Design mobilenet_v3(int head_filters, size_t relu_stages, std::vector<Stage> stages) {
  const Design design = {
      .stages = std::move(stages),
      .activation = Activation::HardSwish,
      .squeeze = {.activation = Activation::Relu, .hard_gate = true, .of_expanded = true, .rounded = true},
      .stem_filters = 16,
      .head = Head::AfterPool,
      .head_filters = head_filters};
  return with_activation(design, Activation::Relu, 0, relu_stages);
}

/// Without hard-swish, squeeze-and-excitation or 5x5 kernels.
Design minimal(Design design) {
  design.activation = Activation::Relu;
  for (Stage& stage : design.stages) {
    for (Row& row : stage) {
      row.size = std::min(row.size, 3);
      row.squeeze = 0;
    }
  }
  return design;
}

// Howard et al. 2019, tables 1 and 2.
void add_mobilenets_v3(Designs& designs) {
  const Design large =
      mobilenet_v3(1280, 3,
                   {{{Separable, 1, 3, 1, 1, 16}},
                    {{Inverted, 1, 3, 2, 4, 24}, {Inverted, 1, 3, 1, 3, 24}},
                    {{Inverted, 3, 5, 2, 3, 40, 0.25}},
                    {{Inverted, 1, 3, 2, 6, 80}, {Inverted, 1, 3, 1, 2.5, 80}, {Inverted, 2, 3, 1, 2.3, 80}},
                    {{Inverted, 2, 3, 1, 6, 112, 0.25}},
                    {{Inverted, 3, 5, 2, 6, 160, 0.25}},
                    {no_shortcut({Plain, 1, 1, 1, 1, 960})}});
  const Design small = mobilenet_v3(1024, 2,
                                    {{{Separable, 1, 3, 2, 1, 16, 0.25}},
                                     {{Inverted, 1, 3, 2, 4.5, 24}, {Inverted, 1, 3, 1, 3.67, 24}},
                                     {{Inverted, 1, 5, 2, 4, 40, 0.25}, {Inverted, 2, 5, 1, 6, 40, 0.25}},
                                     {{Inverted, 2, 5, 1, 3, 48, 0.25}},
                                     {{Inverted, 3, 5, 2, 6, 96, 0.25}},
                                     {no_shortcut({Plain, 1, 1, 1, 1, 576})}});
  add_both(designs, "mobilenetv3_large_075", scaled(large, 0.75));
  add_both(designs, "mobilenetv3_large_100", large);
  add_both(designs, "mobilenetv3_small_075", scaled(small, 0.75));
  add_both(designs, "mobilenetv3_small_100", small);
  designs["mobilenetv3_large_150d"] = scaled(large, 1.5, 1.2);
  designs["mobilenetv3_small_050"] = scaled(with_fixed_stem(small), 0.5);
  designs["tf_mobilenetv3_large_minimal_100"] = from_tensorflow(minimal(large));
  designs["tf_mobilenetv3_small_minimal_100"] = from_tensorflow(minimal(small));

  Design rw = with_tensorflow_epsilon(large);
  rw.stages[0][0].shortcut = false;
  rw.squeeze = {.hard_gate = true, .of_expanded = true};
  rw.head = Head::AfterPoolUnbiased;
  designs["mobilenetv3_rw"] = rw;

  // Cui et al. 2021.
  Design lcnet = mobilenet_v3(1280, 0,
                              {{{SeparableActivated, 1, 3, 1, 1, 32}},
                               {{SeparableActivated, 2, 3, 2, 1, 64}},
                               {{SeparableActivated, 2, 3, 2, 1, 128}},
                               {{SeparableActivated, 1, 3, 2, 1, 256}, {SeparableActivated, 1, 5, 1, 1, 256}},
                               {{SeparableActivated, 4, 5, 1, 1, 256}},
                               {{SeparableActivated, 2, 5, 2, 1, 512, 0.25}}});
  lcnet.squeeze.rounded = false;
  add_widths(designs, "lcnet", lcnet, {35, 50, 75, 100, 150});
}

Design fbnet_v3(int stem_filters, std::vector<Stage> stages) {
  return {.stages = std::move(stages),
          .activation = Activation::HardSwish,
          .squeeze = {.hard_gate = true, .rounded = true},
          .stem_filters = stem_filters,
          .head = Head::AfterPoolUnbiased,
          .head_filters = 1984,
          .least_share = 0.95};
}

// Dai et al. 2021.
void add_fbnets_v3(Designs& designs) {
  designs["fbnetv3_b"] = fbnet_v3(16, {{{Separable, 2, 3, 1, 1, 16}},
                                       {{Inverted, 1, 5, 2, 4, 24}, {Inverted, 3, 5, 1, 2, 24}},
                                       {{Inverted, 1, 5, 2, 5, 40, 0.25}, {Inverted, 4, 5, 1, 3, 40, 0.25}},
                                       {{Inverted, 1, 5, 2, 5, 72}, {Inverted, 4, 3, 1, 3, 72}},
                                       {{Inverted, 1, 3, 1, 5, 120, 0.25}, {Inverted, 5, 5, 1, 3, 120, 0.25}},
                                       {{Inverted, 1, 3, 2, 6, 184, 0.25},
                                        {Inverted, 5, 5, 1, 4, 184, 0.25},
                                        {Inverted, 1, 5, 1, 6, 224, 0.25}},
                                       {no_shortcut({Plain, 1, 1, 1, 1, 1344})}});
  designs["fbnetv3_d"] = fbnet_v3(24, {{{Separable, 2, 3, 1, 1, 16}},
                                       {{Inverted, 1, 3, 2, 5, 24}, {Inverted, 5, 3, 1, 2, 24}},
                                       {{Inverted, 1, 5, 2, 4, 40, 0.25}, {Inverted, 4, 3, 1, 3, 40, 0.25}},
                                       {{Inverted, 1, 3, 2, 5, 72}, {Inverted, 4, 3, 1, 3, 72}},
                                       {{Inverted, 1, 3, 1, 5, 128, 0.25}, {Inverted, 6, 5, 1, 3, 128, 0.25}},
                                       {{Inverted, 1, 3, 2, 6, 208, 0.25},
                                        {Inverted, 5, 5, 1, 5, 208, 0.25},
                                        {Inverted, 1, 5, 1, 6, 240, 0.25}},
                                       {no_shortcut({Plain, 1, 1, 1, 1, 1440})}});
  designs["fbnetv3_g"] = fbnet_v3(32, {{{Separable, 3, 3, 1, 1, 24}},
                                       {{Inverted, 1, 5, 2, 4, 40}, {Inverted, 4, 5, 1, 2, 40}},
                                       {{Inverted, 1, 5, 2, 4, 56, 0.25}, {Inverted, 4, 5, 1, 3, 56, 0.25}},
                                       {{Inverted, 1, 5, 2, 5, 104}, {Inverted, 4, 3, 1, 3, 104}},
                                       {{Inverted, 1, 3, 1, 5, 160, 0.25}, {Inverted, 8, 5, 1, 3, 160, 0.25}},
                                       {{Inverted, 1, 3, 2, 6, 264, 0.25},
                                        {Inverted, 6, 5, 1, 5, 264, 0.25},
                                        {Inverted, 2, 5, 1, 6, 288, 0.25}},
                                       {no_shortcut({Plain, 1, 1, 1, 1, 1728})}});
}

Design mobilenet_v4(int stem_filters, std::vector<Stage> stages) {
  return {.stages = std::move(stages),
          .stem_filters = stem_filters,
          .stem_scaling = Scaling::Fixed,
          .head = Head::AfterPoolNormalized};
}

// Qin et al. 2024.
void add_mobilenets_v4(Designs& designs) {
  const Design small = mobilenet_v4(
      32, {{no_shortcut({Plain, 1, 3, 2, 1, 32}), no_shortcut({Plain, 1, 1, 1, 1, 32})},
           {no_shortcut({Plain, 1, 3, 2, 1, 96}), no_shortcut({Plain, 1, 1, 1, 1, 64})},
           {universal(1, 5, 5, 2, 3, 96), universal(4, 0, 3, 1, 2, 96), universal(1, 3, 0, 1, 4, 96)},
           {universal(1, 3, 3, 2, 6, 128), universal(1, 5, 5, 1, 4, 128), universal(1, 0, 5, 1, 4, 128),
            universal(1, 0, 5, 1, 3, 128), universal(2, 0, 3, 1, 4, 128)},
           {no_shortcut({Plain, 1, 1, 1, 1, 960})}});
  const Design medium = mobilenet_v4(
      32, {{{Fused, 1, 3, 2, 4, 48}},
           {universal(1, 3, 5, 2, 4, 80), universal(1, 3, 3, 1, 2, 80)},
           {universal(1, 3, 5, 2, 6, 160), universal(2, 3, 3, 1, 4, 160), universal(1, 3, 5, 1, 4, 160),
            universal(1, 3, 3, 1, 4, 160), universal(1, 3, 0, 1, 4, 160), universal(1, 0, 0, 1, 2, 160),
            universal(1, 3, 0, 1, 4, 160)},
           {universal(1, 5, 5, 2, 6, 256), universal(1, 5, 5, 1, 4, 256), universal(2, 3, 5, 1, 4, 256),
            universal(1, 0, 0, 1, 4, 256), universal(1, 3, 0, 1, 4, 256), universal(1, 3, 5, 1, 2, 256),
            universal(1, 5, 5, 1, 4, 256), universal(2, 0, 0, 1, 4, 256), universal(1, 5, 0, 1, 2, 256)},
           {no_shortcut({Plain, 1, 1, 1, 1, 960})}});
  const Design large = mobilenet_v4(
      24, {{{Fused, 1, 3, 2, 4, 48}},
           {universal(1, 3, 5, 2, 4, 96), universal(1, 3, 3, 1, 4, 96)},
           {universal(1, 3, 5, 2, 4, 192), universal(3, 3, 3, 1, 4, 192), universal(1, 3, 5, 1, 4, 192),
            universal(5, 5, 3, 1, 4, 192), universal(1, 3, 0, 1, 4, 192)},
           {universal(4, 5, 5, 2, 4, 512), universal(1, 5, 0, 1, 4, 512), universal(1, 5, 3, 1, 4, 512),
            universal(2, 5, 0, 1, 4, 512), universal(1, 5, 3, 1, 4, 512), universal(1, 5, 5, 1, 4, 512),
            universal(3, 5, 0, 1, 4, 512)},
           {no_shortcut({Plain, 1, 1, 1, 1, 960})}});
  add_widths(designs, "mobilenetv4_conv_small", small, {35, 50});
  designs["mobilenetv4_conv_small"] = small;
  designs["mobilenetv4_conv_medium"] = medium;
  designs["mobilenetv4_conv_large"] = large;
  designs["mobilenetv4_conv_aa_medium"] = with_anti_alias(medium, Pool::Average);
  designs["mobilenetv4_conv_blur_medium"] = with_anti_alias(medium, Pool::BlurZeroPadded);
  designs["mobilenetv4_conv_aa_large"] = with_anti_alias(large, Pool::Average);
}

std::vector<Stage> edge_tpu_v2_stages(const std::array<int, 7>& filters, int group_size) {
  const auto fused = [&](int stage) { return Row{Fused, 1, 3, 1, 4, filters.at(stage)}; };
  return {{no_shortcut({Plain, 1, 1, 1, 1, filters[0]})},
          {{Fused, 1, 3, 2, 8, filters[1]}, grouped(fused(1), group_size)},
          {{Fused, 1, 3, 2, 8, filters[2]},
           grouped(fused(2), group_size),
           fused(2),
           grouped(fused(2), group_size)},
          {{Fused, 1, 3, 2, 8, filters[3]}, {Inverted, 3, 3, 1, 4, filters[3]}},
          {{Inverted, 1, 3, 1, 8, filters[4]}, {Inverted, 3, 3, 1, 4, filters[4]}},
          {{Inverted, 1, 3, 2, 8, filters[5]}, {Inverted, 3, 3, 1, 4, filters[5]}},
          {{Inverted, 1, 3, 1, 8, filters[6]}}};
}

void add_edge_tpu_mobilenets(Designs& designs) {
  designs["mobilenet_edgetpu_100"] = {
      .stages = {{no_shortcut({Plain, 1, 1, 1, 1, 16})},
                 {{Fused, 1, 3, 2, 8, 32}, {Fused, 3, 3, 1, 4, 32}},
                 {{Fused, 1, 3, 2, 8, 48}, {Fused, 3, 3, 1, 4, 48}},
                 {{Inverted, 1, 3, 2, 8, 96}, {Inverted, 3, 3, 1, 4, 96}},
                 {no_shortcut({Inverted, 1, 3, 1, 8, 96}), {Inverted, 3, 3, 1, 4, 96}},
                 {{Inverted, 1, 5, 2, 8, 160}, {Inverted, 3, 5, 1, 4, 160}},
                 {{Inverted, 1, 3, 1, 8, 192}}}};
  designs["mobilenet_edgetpu_v2_xs"] = {.stages = edge_tpu_v2_stages({16, 32, 48, 96, 144, 160, 192}, 64)};
  designs["mobilenet_edgetpu_v2_s"] = {
      .stages = edge_tpu_v2_stages({24, 48, 64, 128, 160, 192, 256}, 64), .stem_filters = 64, .stem_size = 5};
  designs["mobilenet_edgetpu_v2_m"] = {.stages = edge_tpu_v2_stages({32, 64, 80, 160, 192, 240, 320}, 64),
                                       .stem_filters = 64,
                                       .stem_size = 5,
                                       .head_filters = 1344};
  designs["mobilenet_edgetpu_v2_l"] = {.stages = edge_tpu_v2_stages({32, 64, 96, 192, 240, 256, 384}, 128),
                                       .stem_filters = 64,
                                       .stem_size = 7,
                                       .head_filters = 1408};
}

Designs all_designs() {
  Designs designs;
  add_efficientnets(designs);
  add_edge_efficientnets(designs);
  add_efficientnets_v2(designs);
  add_searched_nets(designs);
  add_mixnets(designs);
  add_mobilenets_v1_v2(designs);
  add_mobilenets_v3(designs);
  add_fbnets_v3(designs);
  add_mobilenets_v4(designs);
  add_edge_tpu_mobilenets(designs);
  return designs;
}

}  // namespace

std::optional<Design> find_design(const std::string& name) {
  static const Designs designs = all_designs();
  const auto found = designs.find(name);
  if (found == designs.end()) return std::nullopt;
  return found->second;
}

}  // namespace resnet::efficientnet
