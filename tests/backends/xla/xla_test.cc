// These run on xla-cpu, or on the device that RESNET_TEST_DEVICE names.
#include <unistd.h>

#include <cmath>
#include <iostream>

#include "backends/cases/case.h"
#include "backends/cases/step_cases.h"
#include "backends/reference/reference_backend.h"
#include "backends/xla/scoped_variable.h"
#include "backends/xla/stablehlo.h"
#include "backends/xla/startup.h"
#include "io/file.h"
#include "runtime/device.h"
#include "support/errors.h"
#include "support/files.h"
#include "support/notices.h"

namespace resnet {
namespace {

class Xla : public testing::Test {
 protected:
  void SetUp() override {
    setenv("RESNET_CACHE_DIR", cache_.path().c_str(), 1);
    for (const DeviceStatus& status : list_devices()) {
      if (status.name != device() || status.available) continue;
      if (std::getenv("CI") != nullptr) FAIL() << status.detail;
      GTEST_SKIP() << status.detail;
    }
  }

  static std::string device() {
    const char* named = std::getenv("RESNET_TEST_DEVICE");
    return named == nullptr ? "xla-cpu" : named;
  }

  static std::unique_ptr<Backend> open(DeviceOptions options = {.replicas = 1}) {
    options.device = device();
    options.set_environment = [](const std::string& name, const std::string& value) {
      setenv(name.c_str(), value.c_str(), 1);
    };
    return open_device(options);
  }

  TempDir cache_;
};

class XlaOperators : public Xla, public testing::WithParamInterface<NamedCase> {};

TEST_P(XlaOperators, MatchTheReference) {
  Case c;
  GetParam().build(c);
  EXPECT_TRUE(matches_reference(*open(), c));
}
INSTANTIATE_TEST_SUITE_P(, XlaOperators, testing::ValuesIn(operator_cases()), case_name);

class XlaSteps : public Xla, public testing::WithParamInterface<StepCase> {};

TEST_P(XlaSteps, MatchTheReference) {
  const StepErrors errors = compare_with_reference(*open(), GetParam());
  std::cout << GetParam().name << ": " << errors << '\n';
  EXPECT_TRUE(errors.acceptable());
}
INSTANTIATE_TEST_SUITE_P(, XlaSteps, testing::ValuesIn(step_cases()), step_case_name);

TEST_F(Xla, MaxPoolingsGradientHasNoScatterWhenDeterminismIsAskedFor) {
  const std::string flag = "--xla_gpu_deterministic_ops=true";
  const std::string folder = cache_ / "dumped";
  for (const std::string& flags : {flag, cache_.write("flags.txt", flag)}) {
    const ScopedVariable variable("XLA_FLAGS", flags);
    for (const NamedCase& named : operator_cases()) {
      if (!std::string_view(named.name).starts_with("max_pool")) continue;
      Case c;
      named.build(c);
      EXPECT_TRUE(matches_reference(*open({.replicas = 1, .dump_stablehlo = folder}), c)) << named.name;
    }
  }
  ASSERT_FALSE(list_folder(folder).empty());
  for (const std::string& name : list_folder(folder))
    EXPECT_EQ(read_file(join_path(folder, name)).find("scatter"), std::string::npos);
}

TEST_F(Xla, AStepWithoutWeightDecayFailsTheComparison) {
  StepCase faulty = step_case("resnet20_v1");
  faulty.options.optimizer.weight_decay = 0;
  const StepErrors errors =
      compare_steps(*open(), faulty, *make_reference_backend(), step_case("resnet20_v1"));
  EXPECT_FALSE(errors.acceptable()) << errors;
}

TEST_F(Xla, StartedRunsKeepTheirOrderInputsAndOutputs) {
  Case c;
  const Value total = c.variable("total", {});
  c.graph.set_update(total, total * 2 + c.graph.input("x", {}));
  c.graph.set_output("before", total);
  const auto backend = open();
  backend->set_variable("total", Tensor(DType::F32, {}, {1}));
  std::vector<PendingOutputs> runs(12);
  auto program = backend->compile(c.graph, 1);
  for (PendingOutputs& run : runs) run = program->start({{"x", Tensor(DType::F32, {}, {1})}});
  program.reset();
  EXPECT_EQ(backend->get_variable("total").at(0), 8191);
  for (int i : {11, 0, 5}) EXPECT_EQ(runs[i]().at("before").at(0), (2 << i) - 1);
}

TEST_F(Xla, MistakesAreErrorsThatLeaveTheStateAlone) {
  Case c;
  const Value weight = c.variable("weight", {2});
  c.graph.set_update(weight, weight + reduce_sum(c.normal({kBatch})));
  const auto backend = open();
  const auto program = backend->compile(c.graph, 3);
  EXPECT_THAT(error_of([&] { program->run(c.inputs); }), HasSubstr("'weight' has not been set"));
  backend->set_variable("weight", c.variables.at("weight"));
  EXPECT_THAT(error_of([&] { program->run({}); }), HasSubstr("needs the input 'x0'"));
  EXPECT_THAT(error_of([&] { program->run({{"x0", Tensor(DType::F32, {4})}}); }),
              HasSubstr("must be F32[3]"));
  EXPECT_THAT(error_of([&] { backend->set_variable("weight", Tensor(DType::F32, {3})); }),
              HasSubstr("cannot become"));
  EXPECT_TRUE(close_to(backend->get_variable("weight"), c.variables.at("weight"), 0));
}

TEST_F(Xla, AProgramTooLargeForMemoryIsRefused) {
  Graph graph;
  graph.set_output("y", -graph.input("x", {DType::F32, {kBatch, 1 << 20}}));
  EXPECT_THAT(error_of([&] { open()->compile(graph, 1 << 22); }), HasSubstr("lower --micro_batch_size"));
}

TEST_F(Xla, DumpsProgramsThatDonateStateAndAskForFullPrecision) {
  Case c;
  const Value kernel = c.variable("odd \"name\"\n\xff/kernel", {1, 1, 2, 7});
  c.graph.set_update(kernel, -kernel);
  c.check({conv2d(cast(c.uniform({kBatch, 4, 5, 2}, 0, 256, DType::U8), DType::F32), kernel)});
  const std::string folder = cache_ / "dumped programs";
  EXPECT_TRUE(
      matches_reference(*open({.replicas = 1, .dump_stablehlo = folder, .transpose_input = true}), c));
  const std::string text = read_file(join_path(folder, list_folder(folder).at(0)));
  EXPECT_THAT(text, HasSubstr("%0: tensor<4x5x2x3xui8>"));
  EXPECT_THAT(text, HasSubstr("tensor<1x1x2x7xf32> {tf.aliasing_output = 1 : i32}"));
  EXPECT_THAT(text, HasSubstr("precision HIGHEST"));
}

TEST_F(Xla, CompiledProgramsAreReusedUnlessDamaged) {
  Case c;
  const Value weight = c.variable("weight", {5});
  c.graph.set_update(weight, weight * 3);
  c.check({relu(weight + c.given({}, {NAN}))});
  EXPECT_TRUE(matches_reference(*open(), c));
  const std::string path = join_path(cache_ / "programs", list_folder(cache_ / "programs").at(0));
  const auto version = [&] { return file_info(path).value_or(FileInfo{}).version; };
  const uint64_t written = version();
  EXPECT_TRUE(matches_reference(*open(), c));
  EXPECT_EQ(version(), written);

  std::string damaged = read_file(path);
  damaged[damaged.size() / 2] ^= 1;
  write_file(path, damaged);
  EXPECT_TRUE(matches_reference(*open(), c));
  EXPECT_NE(read_file(path), damaged);

  setenv("RESNET_CACHE_DIR", path.c_str(), 1);  // a file, so nothing can be made below it
  EXPECT_TRUE(matches_reference(*open(), c));
}

std::vector<std::string> whole_environment() {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) entries.emplace_back(*entry);
  return entries;
}

TEST_F(Xla, OpeningADeviceLeavesTheEnvironmentToTheProgram) {
  if (device() != "xla-cpu") GTEST_SKIP() << "only xla-cpu takes a number of threads";
  const ScopedVariable unset[] = {{"PJRT_NPROC", ""}, {"TF_CPP_MIN_LOG_LEVEL", ""}};
  const std::vector<std::string> before = whole_environment();
  const Notices notices;
  open_device({.device = device(), .threads = 3});
  EXPECT_EQ(whole_environment(), before);
  EXPECT_THAT(notices.lines(), testing::Contains(HasSubstr("PJRT_NPROC=3")));

  std::map<std::string, std::string> asked;
  open_device({.device = device(), .threads = 3, .set_environment = [&](const auto& name, const auto& value) {
                 asked[name] = value;
               }});
  EXPECT_EQ(whole_environment(), before);
  EXPECT_EQ(asked["PJRT_NPROC"], "3");
  EXPECT_EQ(asked["TF_CPP_MIN_LOG_LEVEL"], "2");
}

#if RESNET_WITH_XLA
// Every plugin refuses an option that XLA does not know, so the CPU's can check one that is meant for a GPU.
TEST_F(Xla, CompileOptionsNameTheCudaToolkitBesideThePlugin) {
  if (device() != "xla-cpu") GTEST_SKIP() << "the toolkit here is a stand-in";
  const TempDir packages;
  packages.write("nvidia/cu13/bin/ptxas", "");
  const std::string plugin = packages.write("jax_plugins/xla_cuda13/xla_cuda_plugin.so", "");
  const std::string options = xla::compile_options({.platform = xla::Platform::Gpu, .plugin = plugin}, {0});
  EXPECT_THAT(options, HasSubstr("nvidia/cu13"));

  Case c;
  c.check({-c.normal({2})});
  const auto client = xla::open_client({.plugin = xla::find_plugin(xla::Platform::Cpu).value_or("")});
  const auto refusal = [&](const std::string& given) {
    return error_of([&] { client->compile({xla::lower_to_stablehlo(c.graph, {}).text, given}); });
  };
  EXPECT_EQ(refusal(options), "no error");
  EXPECT_NE(refusal(std::string(options).replace(options.find("cuda_data"), 4, "none")), "no error");
}
#endif

using XlaReplicas = Xla;

TEST_F(XlaReplicas, SplitInputsJoinOutputsAndKeepTheirOwnState) {
  Case c = {.replicas = 3};
  const Value x = c.normal({kBatch, 2, 4, 5});
  const Value sum = reduce_sum(x, {0});
  c.graph.set_update(c.variable("own", sum.shape()), sum);
  c.check({x * c.normal({5}) + all_reduce(sum), sum});
  EXPECT_TRUE(matches_reference(*open({.replicas = 3, .transpose_input = true}), c));
}

TEST_F(XlaReplicas, FourDevicesEqualOneWithFourMicroBatches) {
  for (const char* name : {"resnet20_v1", "dropout"}) {
    StepCase spread = step_case(name);
    StepCase serial = spread;
    spread.options.replicas = serial.options.micro_batches = 4;
    const StepErrors errors = compare_steps(*open({.replicas = 4}), spread, *open(), serial);
    std::cout << name << " on four devices: " << errors << '\n';
    EXPECT_TRUE(errors.acceptable());
  }
}

}  // namespace
}  // namespace resnet
