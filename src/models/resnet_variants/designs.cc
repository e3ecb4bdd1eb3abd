// timm's names, each a plain ResNet of some depth and the changes made to it.
#include <map>

#include "models/resnet_variants/design.h"

namespace resnet::resnet_variants {
namespace {

using convnet::Pool;
using Designs = std::map<std::string, Design>;

constexpr std::array<bool, kStages> kBasic = {false, false, false, false};

constexpr Design k10 = {{1, 1, 1, 1}, kBasic};
constexpr Design k14 = {{1, 1, 1, 1}};
constexpr Design k18 = {{2, 2, 2, 2}, kBasic};
constexpr Design k26 = {{2, 2, 2, 2}};
constexpr Design k34 = {{3, 4, 6, 3}, kBasic};
constexpr Design k50 = {{3, 4, 6, 3}};
constexpr Design k101 = {{3, 4, 23, 3}};
constexpr Design k152 = {{3, 8, 36, 3}};
constexpr Design k200 = {{3, 24, 36, 3}};
constexpr Design k269 = {{3, 30, 48, 8}};

Design deep_stem(Design design, int filters = 64) {
  design.stem = Stem::Deep;
  design.stem_filters = filters;
  return design;
}

Design resnet_d(Design design, int stem_filters = 64) {
  design.shortcut = Shortcut::Pooled;
  return deep_stem(design, stem_filters);
}

Design resnet_t(Design design) {
  design.shortcut = Shortcut::Pooled;
  design.stem = Stem::Tiered;
  return design;
}

Design resnext(Design design, int groups, int group_size) {
  design.groups = groups;
  design.group_size = group_size;
  return design;
}

Design wide(const Design& design) { return resnext(design, 1, 2 * design.group_size); }

Design se(Design design) {
  design.gate = Gate::SqueezeExcite;
  return design;
}

Design eca(Design design) {
  design.gate = Gate::Eca;
  return design;
}

Design anti_aliased(Design design, Pool pool) {
  design.anti_alias = pool;
  return design;
}

// Bello et al. 2021.
Design resnet_rs(Design design) {
  design.stem_pools = false;
  design.squeeze_ratio = 0.25;
  return se(resnet_d(design));
}

// Hu et al. 2018, appendix.
Design senet154() {
  Design design = se(resnext(deep_stem(k152, 128), 64, 4));
  design.shortcut = Shortcut::Strided3x3;
  design.first_divisor = 2;
  return design;
}

Designs all_designs() {
  return {
      {"resnet10t", resnet_t(k10)},
      {"resnet14t", resnet_t(k14)},
      {"resnet26t", resnet_t(k26)},
      {"resnet50t", resnet_t(k50)},
      {"resnet18d", resnet_d(k18)},
      {"resnet26d", resnet_d(k26)},
      {"resnet34d", resnet_d(k34)},
      {"resnet50d", resnet_d(k50)},
      {"resnet101d", resnet_d(k101)},
      {"resnet152d", resnet_d(k152)},
      {"resnet200d", resnet_d(k200)},
      {"resnet50c", deep_stem(k50)},
      {"resnet101c", deep_stem(k101)},
      {"resnet152c", deep_stem(k152)},
      {"resnet50s", deep_stem(k50, 128)},
      {"resnet101s", deep_stem(k101, 128)},
      {"resnet152s", deep_stem(k152, 128)},
      {"test_resnet", resnet_d({{1, 1, 1, 1}, {false, false, true, false}, {32, 48, 48, 96}}, 32)},

      {"wide_resnet50_2", wide(k50)},
      {"wide_resnet101_2", wide(k101)},
      {"resnext50_32x4d", resnext(k50, 32, 4)},
      {"resnext50d_32x4d", resnext(resnet_d(k50), 32, 4)},
      {"resnext101_32x4d", resnext(k101, 32, 4)},
      {"resnext101_32x8d", resnext(k101, 32, 8)},
      {"resnext101_32x16d", resnext(k101, 32, 16)},
      {"resnext101_32x32d", resnext(k101, 32, 32)},
      {"resnext101_64x4d", resnext(k101, 64, 4)},

      {"ecaresnet26t", eca(resnet_t(k26))},
      {"ecaresnet50t", eca(resnet_t(k50))},
      {"ecaresnet50d", eca(resnet_d(k50))},
      {"ecaresnet101d", eca(resnet_d(k101))},
      {"ecaresnet200d", eca(resnet_d(k200))},
      {"ecaresnet269d", eca(resnet_d(k269))},
      {"ecaresnetlight", eca({.depths = {1, 1, 11, 3}, .shortcut = Shortcut::Pooled})},
      {"ecaresnext26t_32x4d", eca(resnext(resnet_t(k26), 32, 4))},
      {"ecaresnext50t_32x4d", eca(resnext(resnet_t(k50), 32, 4))},

      {"seresnet18", se(k18)},
      {"seresnet34", se(k34)},
      {"seresnet50", se(k50)},
      {"seresnet101", se(k101)},
      {"seresnet152", se(k152)},
      {"seresnet50t", se(resnet_t(k50))},
      {"seresnet152d", se(resnet_d(k152))},
      {"seresnet200d", se(resnet_d(k200))},
      {"seresnet269d", se(resnet_d(k269))},
      {"seresnext26d_32x4d", se(resnext(resnet_d(k26), 32, 4))},
      {"seresnext26t_32x4d", se(resnext(resnet_t(k26), 32, 4))},
      {"seresnext50_32x4d", se(resnext(k50, 32, 4))},
      {"seresnext101_32x4d", se(resnext(k101, 32, 4))},
      {"seresnext101_32x8d", se(resnext(k101, 32, 8))},
      {"seresnext101_64x4d", se(resnext(k101, 64, 4))},
      {"seresnext101d_32x8d", se(resnext(resnet_d(k101), 32, 8))},
      {"senet154", senet154()},

      {"resnetblur18", anti_aliased(k18, Pool::Blur)},
      {"resnetblur50", anti_aliased(k50, Pool::Blur)},
      {"resnetblur50d", anti_aliased(resnet_d(k50), Pool::Blur)},
      {"resnetblur101d", anti_aliased(resnet_d(k101), Pool::Blur)},
      {"resnetaa50", anti_aliased(k50, Pool::Average)},
      {"resnetaa34d", anti_aliased(resnet_d(k34), Pool::Average)},
      {"resnetaa50d", anti_aliased(resnet_d(k50), Pool::Average)},
      {"resnetaa101d", anti_aliased(resnet_d(k101), Pool::Average)},
      {"seresnetaa50d", anti_aliased(se(resnet_d(k50)), Pool::Average)},
      {"seresnextaa101d_32x8d", anti_aliased(se(resnext(resnet_d(k101), 32, 8)), Pool::Average)},
      {"seresnextaa201d_32x8d",
       anti_aliased(se(resnext(resnet_d({{3, 24, 36, 4}}, 128), 32, 8)), Pool::Average)},

      {"resnetrs50", resnet_rs(k50)},
      {"resnetrs101", resnet_rs(k101)},
      {"resnetrs152", resnet_rs(k152)},
      {"resnetrs200", resnet_rs(k200)},
      {"resnetrs270", resnet_rs({{4, 29, 53, 4}})},
      {"resnetrs350", resnet_rs({{4, 36, 72, 4}})},
      {"resnetrs420", resnet_rs({{4, 44, 87, 4}})},
  };
}

}  // namespace

std::optional<Design> find_design(const std::string& name) {
  static const Designs designs = all_designs();
  const auto found = designs.find(name);
  if (found == designs.end()) return std::nullopt;
  return found->second;
}

}  // namespace resnet::resnet_variants
