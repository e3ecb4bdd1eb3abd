#include "models/resnet/network.h"

#include <gmock/gmock.h>

#include <cmath>
#include <set>

#include "nn/network.h"

namespace resnet {
namespace {

Graph graph_of(const ResNetArchitecture& architecture, int64_t side = 224) {
  return inference_graph({.function = resnet_function(architecture),
                          .context = {.classes = architecture.classes},
                          .images = {DType::F32, {kBatch, side, side, 3}},
                          .normalization = {.per_image = true}});
}

int64_t parameters(int depth, const char* version, int classes) {
  return parameter_count(
      graph_of(resolve_architecture({.resnet_size = depth, .resnet_version = version, .classes = classes})));
}

TEST(ResNet, ImageNetParameterCountsAreThoseOfTensorFlowsModels) {
  const std::vector<std::array<int, 4>> counts = {
      {18, 11'693'736, 11'694'249, 11'692'329},  {34, 21'801'896, 21'802'409, 21'800'489},
      {50, 25'557'032, 25'559'081, 25'551'401},  {101, 44'549'160, 44'551'209, 44'543'529},
      {152, 60'192'808, 60'194'857, 60'187'177}, {200, 64'673'832, 64'675'881, 64'668'201}};
  for (const auto& [depth, tpu, official_v1, official_v2] : counts) {
    EXPECT_EQ(parameters(depth, "1", 1000), tpu);
    EXPECT_EQ(parameters(depth, "paper", 1000), tpu);
    EXPECT_EQ(parameters(depth, "1.5", 1001), official_v1);
    EXPECT_EQ(parameters(depth, "2", 1001), official_v2);
  }
}

TEST(ResNet, CifarParameterCountsAreThoseOfTensorFlowsModels) {
  const std::vector<std::array<int, 3>> counts = {
      {20, 272'762, 272'538}, {32, 467'194, 466'970}, {56, 856'058, 855'834}, {110, 1'731'002, 1'730'778}};
  for (const auto& [depth, v1, v2] : counts) {
    EXPECT_EQ(parameters(depth, "1", 10), v1);
    EXPECT_EQ(parameters(depth, "2", 10), v2);
  }
}

TEST(ResNet, ProjectingOnlyWhenResizedGivesTorchvisionsCount) {
  ResNetArchitecture architecture = resolve_architecture({.resnet_size = 18, .classes = 1000});
  architecture.projection = ResNetArchitecture::Projection::WhenResized;
  EXPECT_EQ(parameter_count(graph_of(architecture)), 11'689'512);
}

TEST(ResNet, ThePapersBottleneckStridesOnItsFirstConvolution) {
  const auto side_after_first_conv = [](const char* version) {
    const Graph graph = graph_of(resolve_architecture({.resnet_version = version, .classes = 2}));
    const auto conv = std::ranges::find_if(graph.nodes(), [](const Node& node) {
      return node.op == Op::Conv2d && node.scope == "stage2/block1/conv1";
    });
    return conv == graph.nodes().end() ? 0 : graph.type(conv->outputs[0]).shape[1];
  };
  EXPECT_EQ(side_after_first_conv("paper"), 28);
  EXPECT_EQ(side_after_first_conv("1.5"), 56);
  EXPECT_EQ(side_after_first_conv("2"), 56);
}

TEST(ResNet, EveryVariableIsInAStageThatCanBeFrozenOrInTheClassifier) {
  for (const char* version : {"1", "2"}) {
    const ResNetArchitecture architecture = resolve_architecture({.resnet_version = version, .classes = 2});
    const Graph graph = graph_of(architecture, 1);
    std::set<std::string> scopes;
    for (const Variable& variable : graph.variables())
      scopes.insert(variable.name.substr(0, variable.name.find('/')));
    EXPECT_EQ(scopes.erase(kClassifierScope), 1);
    for (int stage = 1; stage <= architecture.stages(); ++stage)
      EXPECT_EQ(scopes.erase("stage" + std::to_string(stage)), 1);
    EXPECT_THAT(scopes, testing::ElementsAre("stem"));
  }
}

TEST(ResNet, InitialisersFollowTheArchitecture) {
  ResNetArchitecture architecture = resolve_architecture({.resnet_size = 50, .classes = 10});
  const auto scale = [&](const char* name) {
    return graph_of(architecture).variable_named(name).initializer.scale;
  };
  EXPECT_DOUBLE_EQ(scale("stem/conv/kernel"), std::sqrt(1.0 / (7 * 7 * 3)));
  EXPECT_DOUBLE_EQ(scale("classifier/kernel"), std::sqrt(6.0 / (2048 + 10)));
  EXPECT_EQ(scale("stage1/block1/norm3/gamma"), 1);

  architecture.kernel_init = KernelInit::He;
  architecture.classifier_init = ClassifierInit::SmallNormal;
  architecture.zero_gamma = true;
  EXPECT_DOUBLE_EQ(scale("stem/conv/kernel"), std::sqrt(2.0 / (7 * 7 * 64)));
  EXPECT_EQ(scale("classifier/kernel"), 0.01);
  EXPECT_EQ(scale("stage1/block1/norm3/gamma"), 0);
  EXPECT_EQ(scale("stage1/block1/norm2/gamma"), 1);
  EXPECT_EQ(scale("stage1/block1/shortcut_norm/gamma"), 1);
}

}  // namespace
}  // namespace resnet
