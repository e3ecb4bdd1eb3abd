// The official TensorFlow ResNet's own regression cases: one block, or one batch norm, in training mode.
#include <algorithm>
#include <numeric>
#include <sstream>

#include "backends/cpu/cpu_backend.h"
#include "backends/reference/reference_backend.h"
#include "formats/tensor_bundle.h"
#include "graph/trace.h"
#include "io/file.h"
#include "models/resnet/network.h"
#include "models/resnet/tensorflow_import.h"
#include "support/files.h"

namespace resnet {
namespace {

std::vector<std::string> golden_cases() {
  std::vector<std::string> names = {"batch_norm"};
  for (const char* block : {"building", "building_projection", "bottleneck", "bottleneck_projection"}) {
    for (const char* version : {"1", "2"}) {
      names.push_back(std::string("batch-size-32_") + block + "_version-" + version + "_width-8_channels-4");
    }
  }
  return names;
}

Value golden_layer(const std::string& name, const Scope& scope, Value x) {
  if (name == "batch_norm") return batch_norm(scope, x);
  const auto has = [&](const char* word) { return name.find(word) != std::string::npos; };
  const ResNetArchitecture architecture = {.bottleneck = has("bottleneck"),
                                           .version = parse_resnet_version(has("version-2") ? "2" : "1")};
  const int channels = has("projection") ? 8 : 4;
  return residual_block(scope, x, architecture,
                        {.filters = has("bottleneck") ? channels / 4 : channels,
                         .stride = has("projection") ? 2 : 1,
                         .project = has("projection")});
}

/// The output's four sizes, first value, last value and sum.
std::vector<double> golden_results(const std::string& folder) {
  std::string text = read_file(folder + "/results.json");
  std::ranges::replace_if(text, [](char c) { return c == '[' || c == ','; }, ' ');
  std::istringstream stream(text);
  std::vector<double> numbers;
  for (double number = 0; stream >> number;) numbers.push_back(number);
  return {numbers.end() - 7, numbers.end()};
}

void expect_golden(const std::string& name, Backend& backend) {
  const std::string folder = shared_data("tensorflow/blocks/" + name);
  RESNET_REQUIRE_PATH(folder);
  const TensorBundle bundle(folder + "/model.ckpt");
  const Tensor input = bundle.read("input_tensor");
  Shape shape = input.shape();
  shape[0] = kBatch;

  Graph graph;
  Trace trace = {.graph = graph, .training = true};
  graph.set_output("y", golden_layer(name, Scope(trace) / "block", graph.input("x", {DType::F32, shape})));
  TensorFlowNames names;
  for (const Variable& variable : graph.variables())
    backend.set_variable(variable.name, bundle.read(names(variable)));
  EXPECT_EQ(graph.variables().size() + 1, bundle.entries().size());
  const Tensor output = backend.compile(graph, input.shape()[0])->run({{"x", input}}).at("y");

  const std::vector<double> expected = golden_results(folder);
  const std::span<const float> values = output.values<float>();
  EXPECT_EQ(output.shape(), Shape(expected.begin(), expected.begin() + 4));
  EXPECT_NEAR(values.front(), expected[4], 1e-5);
  EXPECT_NEAR(values.back(), expected[5], 1e-5);
  EXPECT_NEAR(std::accumulate(values.begin(), values.end(), 0.0), expected[6], 0.05);
}

class GoldenCase : public testing::TestWithParam<std::string> {};

TEST_P(GoldenCase, HoldsOnTheReferenceBackEnd) { expect_golden(GetParam(), *make_reference_backend()); }

TEST_P(GoldenCase, HoldsOnTheCpuBackEnd) { expect_golden(GetParam(), *make_cpu_backend()); }

INSTANTIATE_TEST_SUITE_P(TensorFlow, GoldenCase, testing::ValuesIn(golden_cases()));

}  // namespace
}  // namespace resnet
