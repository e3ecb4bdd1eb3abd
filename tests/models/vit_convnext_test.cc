#include <nlohmann/json.hpp>

#include "graph/serialize.h"
#include "models/family.h"
#include "models/vit/resampling.h"
#include "nn/network.h"
#include "resnet/config.h"
#include "support/errors.h"

namespace resnet {
namespace {

using testing::ElementsAre;
using testing::FloatNear;
using testing::Pointwise;

ArchitecturePtr named(const std::string& name, int image_size = 224) {
  return create_architecture({.settings = {.model = name}, .image_size = image_size, .classes = 1000});
}

Graph graph_of(const Architecture& architecture, int height = 224, int width = 224, int classes = 1000) {
  return inference_graph(
      {architecture.function({}), {.classes = classes}, {DType::U8, {kBatch, height, width, 3}}});
}

std::string parse_error(const std::string& name, const Json& changes) {
  Json json = Json::parse(named(name)->to_json());
  json.merge_patch(changes);
  return error_of([&] { parse_architecture(json.dump()); });
}

std::vector<float> weights_of(Resampling resampling, int from, int to) {
  const Tensor matrix = resampling_matrix(resampling, from, to);
  return {matrix.values<float>().begin(), matrix.values<float>().end()};
}

TEST(VitAndConvNext, TimmsNamesGiveTimmsParameterCounts) {
  const std::map<std::string, int64_t> counts = {{"vit_small_patch16_224", 22'050'664},
                                                 {"deit3_base_patch16_224", 86'585'320},
                                                 {"vit_small_patch14_reg4_dinov2", 22'014'952},
                                                 {"vit_base_patch16_siglip_224", 93'653'224},
                                                 {"convnext_tiny", 28'589'128},
                                                 {"convnextv2_atto", 3'708'400},
                                                 {"convnext_femto_ols", 5'226'520}};
  for (const auto& [name, count] : counts) EXPECT_EQ(parameter_count(graph_of(*named(name))), count) << name;
}

TEST(VitAndConvNext, AnArchitectureSurvivesItsJson) {
  for (const char* name : {"vit_giant_patch14_reg4_dinov2", "aimv2_large_patch14_224", "test_vit3",
                           "convnext_zepto_rms_ols", "convnextv2_atto"}) {
    const ArchitecturePtr architecture = named(name);
    const ArchitecturePtr stored = parse_architecture(architecture->to_json());
    EXPECT_EQ(serialize(graph_of(*stored)), serialize(graph_of(*architecture))) << name;
  }
}

TEST(VitAndConvNext, StoredArchitecturesAreParsedStrictly) {
  for (const char* name : {"test_vit", "test_convnext"}) {
    EXPECT_THAT(parse_error(name, {{"rotary", true}}),
                HasSubstr("unknown attribute 'rotary'; a newer release"));
    EXPECT_THAT(parse_error(name, {{"activation", "mish"}}), HasSubstr("'mish'; a newer release"));
    EXPECT_THAT(parse_error(name, {{"epsilon", nullptr}}), HasSubstr("damaged"));
    EXPECT_THAT(parse_error(name, {{"patch", 4.5}}), HasSubstr("'patch' must be a whole number"));
    EXPECT_THAT(parse_error(name, {{"patch", (int64_t{1} << 32) + 4}}), HasSubstr("'patch' is out of range"));
    EXPECT_THAT(parse_error(name, {{"patch", 0}}), HasSubstr("patch size is 0"));
  }
  EXPECT_THAT(parse_error("test_vit", {{"depth", 1'000'000}}), HasSubstr("depth is 1000000"));
  EXPECT_THAT(parse_error("test_vit", {{"heads", 3}}), HasSubstr("3 heads"));
  EXPECT_THAT(parse_error("test_vit", {{"class_token", false}}), HasSubstr("class token"));
  EXPECT_THAT(parse_error("test_convnext", {{"widths", {8, 16}}}), HasSubstr("each of its 4 stages"));
}

TEST(VitAndConvNext, PartsRunFromTheStemToANewClassifier) {
  const auto parts = [](const char* name) {
    const ArchitecturePtr architecture = named(name)->with_new_classifier(3, ClassifierInit::Glorot);
    return architecture->parts(graph_of(*architecture, 224, 224, 3));
  };
  EXPECT_THAT(parts("test_vit"), ElementsAre("stem", "block1", "block2", "block3", "block4", "block5",
                                             "block6", "head", "classifier"));
  EXPECT_THAT(parts("test_convnext"),
              ElementsAre("stem", "stage1", "stage2", "stage3", "stage4", "head", "classifier"));
}

TEST(Vit, VariablesDoNotDependOnTheImageSize) {
  const Graph graph = graph_of(*named("test_vit", 64), 48, 112);
  EXPECT_EQ(graph.variable_named("stem/positions").type.shape, (Shape{1, 1, 1 + 4 * 4, 64}));
}

TEST(Vit, ASizeThatDoesNotFitThePatchesIsRefusedWithOnesThatDo) {
  EXPECT_THAT(error_of([&] { named("vit_small_patch14_dinov2", 256); }), HasSubstr("252 or 266"));
  EXPECT_THAT(error_of([&] { graph_of(*named("test_vit"), 224, 100); }), HasSubstr("96 or 112"));
}

TEST(ConvNext, ImagesThatWouldShrinkToNothingAreRefused) {
  EXPECT_THAT(error_of([&] { graph_of(*named("test_convnext"), 28, 28); }), HasSubstr("at least 32 pixels"));
}

// The expected weights are what torch.nn.functional.interpolate makes of the identity matrix.
TEST(Resampling, WeightsArePyTorchs) {
  EXPECT_THAT(weights_of(Resampling::Bilinear, 2, 3),
              Pointwise(FloatNear(1e-5), {1.0, 0.0, 0.5, 0.5, 0.0, 1.0}));
  EXPECT_THAT(weights_of(Resampling::Bicubic, 2, 3),
              Pointwise(FloatNear(1e-5), {1.08681, -0.08681, 0.5, 0.5, -0.08681, 1.08681}));
  EXPECT_THAT(weights_of(Resampling::Bicubic, 5, 2),
              Pointwise(FloatNear(1e-5),
                        {0.22656, 0.87891, -0.10547, 0.0, 0.0, 0.0, 0.0, -0.10547, 0.87891, 0.22656}));
  EXPECT_THAT(weights_of(Resampling::AntialiasedBicubic, 2, 3),
              Pointwise(FloatNear(1e-5), {1.06579, -0.06579, 0.5, 0.5, -0.06579, 1.06579}));
  EXPECT_THAT(weights_of(Resampling::AntialiasedBicubic, 5, 2),
              Pointwise(FloatNear(1e-5), {0.3471, 0.41562, 0.23941, 0.02916, -0.03128, -0.03128, 0.02916,
                                          0.23941, 0.41562, 0.3471}));
}

}  // namespace
}  // namespace resnet
