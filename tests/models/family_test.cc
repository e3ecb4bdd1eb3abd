#include "models/family.h"

#include "checkpoint/checkpoint.h"
#include "nn/network.h"
#include "resnet/config.h"
#include "support/errors.h"

namespace resnet {
namespace {

ArchitecturePtr named(const std::string& name) {
  return create_architecture({.settings = {.model = name}, .image_size = 224, .classes = 1000});
}

Graph graph_of(const Architecture& architecture, int classes) {
  return inference_graph({architecture.function({}), {.classes = classes}, {DType::U8, {kBatch, 64, 64, 3}}});
}

TEST(Families, TimmsNamesGiveTimmsParameterCounts) {
  for (const auto& [name, count] :
       {std::pair("resnet18", 11'689'512), {"resnet50", 25'557'032}, {"resnet200", 64'673'832}})
    EXPECT_EQ(parameter_count(graph_of(*named(name), 1000)), count) << name;
}

TEST(Families, AnArchitectureSurvivesItsJsonAndTakesANewClassifier) {
  const ArchitecturePtr stored = parse_architecture(named("resnet18")->to_json());
  EXPECT_EQ(stored->describe(), "ResNet-18 v1.5");
  const Graph graph = graph_of(*stored->with_new_classifier(3, ClassifierInit::Glorot), 3);
  EXPECT_EQ(graph.variable_named("classifier/kernel").type.shape, (Shape{512, 3}));
  EXPECT_THAT(stored->parts(graph),
              testing::ElementsAre("stem", "stage1", "stage2", "stage3", "stage4", "classifier"));
}

TEST(Families, ADamagedArchitectureIsBlamedOnItsFile) {
  const Checkpoint checkpoint = {{.architecture = R"({"family": "resnet"})"}, "run/model-3.safetensors"};
  EXPECT_THAT(error_of([&] { architecture_of(checkpoint); }), testing::StartsWith(checkpoint.path));
  EXPECT_THAT(error_of([&] { describe_model(checkpoint); }), testing::StartsWith(checkpoint.path));
}

}  // namespace
}  // namespace resnet
