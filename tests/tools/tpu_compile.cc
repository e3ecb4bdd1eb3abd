// Compiles ResNet-50's bf16 step at batch 1,024 for TPUs that need not be here, and prints the bytes that
// each device needs: `tpu_compile LIBTPU TOPOLOGY DEVICES`. Run it under `unshare -n`.
#include <fmt/core.h>

#include <cstdlib>
#include <numeric>

#include "backends/xla/stablehlo.h"
#include "backends/xla/startup.h"
#include "core/error.h"
#include "models/resnet/network.h"
#include "nn/step.h"
#include "tasks/task.h"

namespace resnet {
namespace {

constexpr int kImagesPerStep = 1024;
constexpr int kImageNetClasses = 1000;

Graph resnet50_step(int replicas) {
  const ResNetArchitecture architecture =
      resolve_architecture({.resnet_size = 50, .classes = kImageNetClasses});
  const auto function = [&](Scope scope, Value images, const ModelContext& context) {
    return ModelOutputs{build_resnet(scope, images, architecture, context.batch_norm_decay).logits};
  };
  const Network network = {
      function, {kImageNetClasses}, {DType::U8, {kBatch, 224, 224, 3}}, {{124, 116, 104}, {58, 57, 57}}};
  return build_step(network, {.optimizer = {.kind = Optimizer::Nesterov, .weight_decay = 1e-4},
                              .objective = task_named("multiclass").objective({.label_smoothing = 0.1}),
                              .replicas = replicas,
                              .dtype = DType::BF16})
      .apply;
}

[[maybe_unused]] void set_environment(const std::string& name, const std::string& value) {
  setenv(name.c_str(), value.c_str(), /*overwrite=*/1);
}

void compile(const std::string& libtpu, const std::string& topology, int devices) {
  const xla::Module module =
      xla::lower_to_stablehlo(resnet50_step(devices), {kImagesPerStep / devices, devices, true});
  if (module.text.find("xbf16>") == std::string::npos) fail("the step is not in bf16");
  std::vector<int> ids(devices);
  std::iota(ids.begin(), ids.end(), 0);
  // A v4 chip's two cores act as one device.
  const xla::PluginOptions chips = {
      {"chip_config_name", topology.starts_with("v4") ? "megacore" : "default"}};
  if constexpr (kBuiltWithXla) {
    const xla::MemoryNeed need =
        xla::compile_for_topology(xla::load_tpu_compiler(libtpu, set_environment), topology, chips,
                                  {module.text, xla::compile_options({.platform = xla::Platform::Tpu}, ids)});
    fmt::print(R"({{"arguments": {}, "temporaries": {}, "code": {}, "total": {}}})"
               "\n",
               need.arguments, need.temporaries, need.code, need.total());
  } else {
    fail("this build has no XLA; run scripts/build --xla");
  }
}

}  // namespace
}  // namespace resnet

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  try {
    resnet::compile(argv[1], argv[2], std::stoi(argv[3]));
  } catch (const resnet::Error& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
