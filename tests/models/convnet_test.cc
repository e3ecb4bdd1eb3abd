#include <nlohmann/json.hpp>

#include "graph/serialize.h"
#include "models/family.h"
#include "nn/network.h"
#include "resnet/config.h"
#include "support/errors.h"

namespace resnet {
namespace {

ArchitecturePtr named(const std::string& name, const Initialization& initialization = {}) {
  return create_architecture(
      {.settings = {.model = name}, .image_size = 224, .classes = 1000, .initialization = initialization});
}

Graph graph_of(const Architecture& architecture, int side = 64) {
  return inference_graph(
      {architecture.function({}), {.classes = 1000}, {DType::U8, {kBatch, side, side, 3}}});
}

/// The error from parsing MobileNet V3's JSON with `value` at `path`.
std::string error_with(const std::string& path, const Json& value) {
  Json json = Json::parse(named("mobilenetv3_small_100")->to_json());
  json[Json::json_pointer(path)] = value;
  return error_of([&] { parse_architecture(json.dump()); });
}

TEST(ConvNets, TimmsNamesGiveTimmsParameterCounts) {
  for (const auto& [name, count] : {std::pair("efficientnet_b0", 5'288'548),
                                    {"tf_efficientnetv2_s", 21'458'488},
                                    {"mobilenetv2_100", 3'504'872},
                                    {"mobilenetv3_large_100", 5'483'032},
                                    {"mixnet_s", 4'134'606},
                                    {"resnet50d", 25'576'264},
                                    {"resnext50_32x4d", 25'028'904},
                                    {"ecaresnet50d", 25'576'350},
                                    {"regnety_002", 3'162'996}}) {
    EXPECT_EQ(parameter_count(graph_of(*named(name))), count) << name;
  }
}

TEST(ConvNets, EveryKindOfLayerSurvivesItsJson) {
  for (const char* name :
       {"tf_mixnet_s", "mobilenetv3_small_100", "ecaresnet26t", "resnetblur18", "regnetv_064"}) {
    const ArchitecturePtr made = named(name);
    const ArchitecturePtr stored = parse_architecture(made->to_json());
    EXPECT_EQ(stored->describe(), name);
    EXPECT_EQ(stored->family(), made->family());
    EXPECT_EQ(serialize(graph_of(*stored)), serialize(graph_of(*made))) << name;
  }
}

TEST(ConvNets, ANewClassifierReadsTheFeaturesAfterTheHead) {
  const ArchitecturePtr network =
      named("mobilenetv3_small_100")->with_new_classifier(1000, ClassifierInit::Glorot);
  const Graph graph = graph_of(*network);
  EXPECT_EQ(graph.variable_named("classifier/kernel").type.shape, (Shape{1024, 1000}));
  EXPECT_THAT(network->parts(graph), testing::ElementsAre("stem", "stage1", "stage2", "stage3", "stage4",
                                                          "stage5", "stage6", "head", "classifier"));
}

TEST(ConvNets, ZeroGammaSparesBlocksWithoutAShortcut) {
  const Graph graph = graph_of(*named("efficientnet_b0", {.zero_gamma = true}));
  EXPECT_EQ(graph.variable_named("stage2/block2/bn3/gamma").initializer.scale, 0);
  EXPECT_EQ(graph.variable_named("stage2/block2/bn2/gamma").initializer.scale, 1);
  EXPECT_EQ(graph.variable_named("stage5/block1/bn3/gamma").initializer.scale, 1);
}

TEST(ConvNets, WhatThisReleaseDoesNotKnowIsRefused) {
  EXPECT_THAT(error_with("/dilation", 2), HasSubstr("/dilation"));
  EXPECT_THAT(error_with("/blocks/0/branch/0/conv/dilation", 2),
              HasSubstr("/blocks/0/branch/0/conv/dilation"));
  EXPECT_THAT(error_with("/blocks/0/branch/1/norm/activation", "mish"), HasSubstr("norm/activation"));
  EXPECT_THAT(error_with("/blocks/0/branch/1", {{"group_norm", 8}}), HasSubstr("group_norm"));
  EXPECT_THAT(error_with("/blocks/1/residual", "sometimes"), HasSubstr("/blocks/1/residual"));
}

TEST(ConvNets, StoredSizesAreCheckedBeforeAnythingIsBuilt) {
  EXPECT_THAT(error_with("/blocks/0/branch/0/conv/filters", 1 << 30), HasSubstr("filters in a layer"));
  EXPECT_THAT(error_with("/blocks/0/branch/0/conv/filters", 16.5), HasSubstr("conv/filters"));
  EXPECT_THAT(error_with("/blocks/0/branch/0/conv/groups", 0), HasSubstr("groups"));
  EXPECT_THAT(error_with("/blocks/0/branch/0/conv/size", 4), HasSubstr("odd"));
  EXPECT_THAT(error_with("/blocks/0/scope", "../a"), HasSubstr("cannot be the name"));
  EXPECT_THAT(error_with("/blocks", Json::array()), HasSubstr("blocks"));
  EXPECT_THAT(error_with("/epsilon", 0), HasSubstr("epsilon"));
  EXPECT_THAT(error_with("/blocks", 3), HasSubstr("damaged"));
}

TEST(ConvNets, ASizeThatTheShortcutHalvesOtherwiseIsRefused) {
  EXPECT_THAT(error_of([] { graph_of(*named("resnetaa50d"), 48); }), HasSubstr("multiple of 32"));
}

TEST(ConvNets, APrunedNetworkNeedsItsWeights) {
  EXPECT_THAT(error_of([] { named("ecaresnet50d_pruned"); }), HasSubstr("--model ecaresnet50d"));
}

}  // namespace
}  // namespace resnet
