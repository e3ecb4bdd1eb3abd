#include "serve/config_files.h"

#include "support/errors.h"

namespace resnet::serve {
namespace {

using testing::ElementsAre;
using testing::Pair;

std::vector<ModelConfig> models_of(const std::string& configs) {
  return parse_model_config("model_config_list {\n" + configs + "}", "models.config");
}

TEST(ModelConfig, HasPoliciesAndLabels) {
  const std::vector<ModelConfig> models = models_of(R"(
      config { name: 'a' base_path: "/x" }  # a comment
      config: { name: "b", base_path: "/y", model_version_policy: { latest: { num_versions: 3 } } },
      config { name: "c" base_path: "/z" model_version_policy { specific { versions: 4 versions: 2 } }
               version_labels { key: "stable" value: 2 } })");
  ASSERT_EQ(models.size(), 3);
  EXPECT_EQ(models[0].latest, 1);
  EXPECT_EQ(models[1].latest, 3);
  EXPECT_THAT(models[2].specific, ElementsAre(2, 4));
  EXPECT_THAT(models[2].labels, ElementsAre(Pair("stable", 2)));
}

TEST(ModelConfig, AFaultIsNamed) {
  const std::pair<std::string, std::string> faults[] = {
      {"", "lists no model"},
      {"config { nmae: 'a' }", "models.config: line 2: "},
      {"config { name: 'a' }", "needs a name and a base_path"},
      {"config { name: 'a' base_path: 'x' } config { name: 'a' base_path: 'y' }", "twice"},
      {"config { name: 'a' base_path: 'x' model_platform: 'onnx' }", "model_platform 'onnx'"},
      {"config { name: 'a' base_path: 'x' model_version_policy { specific {} } }", "no versions"}};
  for (const auto& fault : faults)
    EXPECT_THAT(error_of([&] { models_of(fault.first); }), HasSubstr(fault.second));
}

TEST(BatchingParameters, TheQueueCountsImagesAndTheRunningBatch) {
  const BatchingParameters parameters = parse_batching_parameters(
      "max_batch_size { value: 8 } batch_timeout_micros { value: 2500 } max_enqueued_batches { value: 3 }",
      "f");
  EXPECT_EQ(parameters.max_batch_size, 8);
  EXPECT_EQ(parameters.wait_seconds, 0.0025);
  EXPECT_EQ(parameters.max_queue, 32);
  EXPECT_THAT(error_of([] { parse_batching_parameters("max_batch_size { value: 0 }", "f"); }),
              HasSubstr("at least 1"));
}

}  // namespace
}  // namespace resnet::serve
