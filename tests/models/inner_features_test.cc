#include <cmath>
#include <nlohmann/json.hpp>
#include <ranges>

#include "backends/reference/reference_backend.h"
#include "graph/serialize.h"
#include "models/family.h"
#include "nn/network.h"
#include "resnet/config.h"
#include "support/errors.h"

namespace resnet {
namespace {

constexpr int kSide = 12;
constexpr int kWidth = 8;
constexpr int64_t kPatches = 9;
constexpr int kClasses = 3;

ArchitecturePtr architecture_named(const std::string& name) {
  return create_architecture({.settings = {.model = name}, .image_size = 64, .classes = kClasses});
}

ArchitecturePtr changed(const Architecture& architecture, const Json& changes) {
  Json json = Json::parse(architecture.to_json());
  json.merge_patch(changes);
  return parse_architecture(json.dump());
}

/// It reads its class token, and has registers.
ArchitecturePtr small_vit(int depth) {
  return changed(*architecture_named("test_vit"), {{"width", kWidth},
                                                   {"mlp_width", 10},
                                                   {"depth", depth},
                                                   {"patch", 4},
                                                   {"image_size", kSide},
                                                   {"registers", 2},
                                                   {"layer_scale", 20},
                                                   {"classes", 0}});
}

Graph graph_for(const Architecture& architecture, int classes = 0) {
  return inference_graph(
      {architecture.function({}), {.classes = classes}, {DType::F32, {kBatch, kSide, kSide, 3}}});
}

/// Of one image. Each variable is drawn by its name, so networks that share a name share its values.
std::vector<float> features_from(const Graph& graph) {
  const std::unique_ptr<Backend> backend = make_reference_backend();
  for (const Variable& variable : graph.variables())
    backend->set_variable(variable.name, initial_value(variable, 1));
  Tensor image(DType::F32, {1, kSide, kSide, 3});
  for (int64_t i = 0; i < image.size(); ++i) image.set(i, static_cast<double>(i * i % 23) / 10 - 1);
  const Tensor features = backend->compile(graph, 1)->run({{kImagesInput, image}}).at(kFeaturesOutput);
  return {features.values<float>().begin(), features.values<float>().end()};
}

/// What the norm after `blocks` blocks gives: a row for each patch. It starts as the plain one.
std::vector<float> normalised_patches(int blocks) {
  Graph graph = graph_for(*changed(*small_vit(blocks), {{"pooling", "mean"}}));
  const auto nodes = graph.nodes() | std::views::reverse;
  graph.set_output(kFeaturesOutput,
                   graph.value(std::ranges::find(nodes, Op::LayerNorm, &Node::op)->outputs[0]));
  const std::vector<float> tokens = features_from(graph);
  return {tokens.end() - kPatches * kWidth, tokens.end()};
}

TEST(InnerFeatures, FollowTheUsualOnesWithThePatchesMeanAndDeviationAfterThreeQuarters) {
  const std::map<int, std::vector<int>> blocks_by_depth = {
      {12, {3, 6, 9}}, {6, {2, 3, 5}}, {2, {1, 2}}, {1, {1}}};
  for (const auto& [depth, blocks] : blocks_by_depth) {
    std::vector<float> expected = features_from(graph_for(*small_vit(depth)));
    for (const int block : blocks) {
      const std::vector<float> patches = normalised_patches(block);
      std::vector<double> means(kWidth), variances(kWidth, 1e-6);
      for (size_t i = 0; i < patches.size(); ++i) means[i % kWidth] += patches[i] / double{kPatches};
      for (size_t i = 0; i < patches.size(); ++i)
        variances[i % kWidth] += std::pow(patches[i] - means[i % kWidth], 2) / kPatches;
      for (const double mean : means) expected.push_back(static_cast<float>(mean));
      for (const double variance : variances) expected.push_back(static_cast<float>(std::sqrt(variance)));
    }
    EXPECT_THAT(features_from(graph_for(*small_vit(depth)->with_inner_features())),
                testing::Pointwise(testing::FloatNear(1e-6), expected))
        << depth;
  }
}

TEST(InnerFeatures, ChangeNoVariableButTheClassifiersKernel) {
  const auto shapes = [](const ArchitecturePtr& body) {
    const Graph graph = graph_for(*body->with_new_classifier(kClasses, ClassifierInit::Glorot), kClasses);
    std::map<std::string, Shape> by_name;
    for (const Variable& variable : graph.variables()) by_name[variable.name] = variable.type.shape;
    return by_name;
  };
  std::map<std::string, Shape> expected = shapes(small_vit(4));
  expected.at("classifier/kernel") = {7 * kWidth, kClasses};
  EXPECT_EQ(shapes(small_vit(4)->with_inner_features()), expected);
}

TEST(InnerFeatures, AreStoredAndDescribedOnlyWhereTheyAreRead) {
  const ArchitecturePtr plain = small_vit(4);
  const ArchitecturePtr inner = plain->with_inner_features();
  EXPECT_FALSE(Json::parse(plain->to_json()).contains("inner_features"));
  EXPECT_EQ(serialize(graph_for(*parse_architecture(inner->to_json()))), serialize(graph_for(*inner)));
  EXPECT_EQ(inner->describe(), plain->describe() + " with inner features");
}

TEST(InnerFeatures, AreOfferedOnceAndOnlyByTransformersWithOneClassifier) {
  EXPECT_EQ(small_vit(4)->with_inner_features()->with_inner_features(), nullptr);
  for (const char* name : {"test_convnext", "resnet18", "test_efficientnet"})
    EXPECT_EQ(architecture_named(name)->with_inner_features(), nullptr) << name;

  const ArchitecturePtr distilled =
      changed(*architecture_named("deit_tiny_distilled_patch16_224"), {{"distilled_classifier", true}});
  EXPECT_EQ(distilled->with_inner_features(), nullptr);
  EXPECT_THAT(error_of([&] { changed(*distilled, {{"inner_features", true}}); }),
              HasSubstr("two classifiers"));
  EXPECT_NE(distilled->with_new_classifier(2, ClassifierInit::Glorot)->with_inner_features(), nullptr);
}

}  // namespace
}  // namespace resnet
