#include <algorithm>
#include <chrono>
#include <utility>

#include "app/bench_input.h"
#include "app/bench_profile.h"
#include "app/commands.h"
#include "app/console.h"
#include "app/device_flags.h"
#include "core/error.h"
#include "core/machine.h"
#include "core/notice.h"
#include "core/random.h"
#include "graph/mixed_precision.h"
#include "models/resnet.h"
#include "nn/step.h"

namespace resnet {
namespace {

struct BenchOptions {
  ArchitectureRequest architecture;
  std::optional<int64_t> batch_size, micro_batch_size, steps;
  int64_t warmup_steps = 2;
  std::string dtype = "fp32";
  bool inference = false, profile = false;

  void add_to(Flags& flags) {
    flags.add("resnet_size", architecture.resnet_size, "18, 34, 50, 101, 152, 200, or CIFAR's 6n+2")
        .alias("resnet_depth")
        .prominent();
    flags.add("resnet_version", architecture.resnet_version, "1 or 1.5, 2, or paper");
    flags.add("stages", architecture.stages, "3 forces the CIFAR network");
    flags.add("width", architecture.width, "multiplies the channels");
    flags.add("batch_size", batch_size, "by default 32, or 128 for the CIFAR network")
        .alias("train_batch_size")
        .range(1, 1e9)
        .prominent();
    flags.add("micro_batch_size", micro_batch_size, "examples at a time; by default the whole batch")
        .range(1, 1e9);
    flags.add("dtype", dtype, "of the convolutions and products").choices({"fp32", "bf16", "fp16"});
    flags.add("inference", inference, "time prediction instead of training").prominent();
    flags.add("steps", steps, "steps to time; by default as many as take 5 seconds, and at least 3")
        .alias("train_steps")
        .range(1)
        .prominent();
    flags.add("warmup_steps", warmup_steps, "steps before the timed ones").range(1);
    flags.add("profile", profile, "also show each kernel's time, GFLOP/s and GB/s").prominent();
  }

  DType compute_type() const {
    return dtype == "bf16" ? DType::BF16 : dtype == "fp16" ? DType::F16 : DType::F32;
  }
};

// One step on one batch of noise, to be repeated.
struct Workload {
  std::function<PendingOutputs()> start;
  std::function<std::vector<KernelProfile>()> profile;
};

Tensor noise(DType dtype, const Shape& shape, int64_t limit) {
  Tensor tensor(dtype, shape);
  Random random({0});
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.set(i, static_cast<double>(random.below(limit)));
  return tensor;
}

Tensor noise_images(const Network& network, int64_t batch) {
  Shape shape = network.images.shape;
  shape[0] = batch;
  return noise(network.images.dtype, shape, 256);
}

Workload inference_workload(Backend& backend, const Network& network, const BenchOptions& options,
                            int64_t batch) {
  const Graph graph = with_mixed_precision(inference_graph(network), options.compute_type());
  const std::shared_ptr program = backend.compile(graph, batch / backend.all_replicas());
  initialize_variables(backend, graph.variables(), 0);
  const TensorMap inputs = {{kImagesInput, noise_images(network, batch / backend.group().size())}};
  return {[=] { return program->start(inputs); }, [=] { return program->profile(inputs); }};
}

Workload training_workload(Backend& backend, const Network& network, const BenchOptions& options,
                           int64_t batch) {
  constexpr double kRate = 1e-3;  // low enough that noise does not diverge
  const int64_t per_replica = batch / backend.all_replicas();
  const int64_t micro_batch = options.micro_batch_size.value_or(per_replica);
  if (per_replica % micro_batch != 0) {
    fail_usage("--micro_batch_size {} does not divide the {} examples of a device", micro_batch, per_replica);
  }
  const StepGraphs graphs = build_step(
      network,
      {.optimizer = {.kind = Optimizer::Nesterov, .weight_decay = 1e-4, .decay_scope = DecayScope::All},
       .micro_batches = static_cast<int>(per_replica / micro_batch),
       .replicas = backend.all_replicas(),
       .dtype = options.compute_type()});
  const auto step = std::make_shared<TrainStep>(backend, graphs, micro_batch);
  initialize_variables(backend, graphs.variables, 0);
  const int64_t own = batch / backend.group().size();
  const StepBatch examples = {noise_images(network, own), noise(DType::I32, {own}, network.context.classes),
                              Tensor(DType::F32, {own}, std::vector<double>(own, 1))};
  return {[=] { return step->start(examples, kRate, 0, 0); }, [=] { return step->profile(examples, kRate); }};
}

// Each step starts before the one before it is waited for, as in training.
std::vector<double> time_steps(const Workload& workload, const BenchOptions& options, Group& group) {
  std::vector<double> times;
  PendingOutputs running = workload.start();
  double total = 0;
  auto last = Clock::now();
  for (int64_t step = 1 - options.warmup_steps;
       options.steps ? step < *options.steps : group.any(step < 3 || total < 5); ++step) {
    std::exchange(running, workload.start())();
    const auto now = Clock::now();
    const double seconds = std::chrono::duration<double>(now - std::exchange(last, now)).count();
    if (step < 0) continue;
    times.push_back(seconds);
    total += seconds;
  }
  running();
  return times;
}

}  // namespace

int run_bench(Invocation& invocation) {
  Flags& flags = invocation.flags;
  BenchOptions options;
  DeviceFlags device;
  DataFlags data;
  InputBench input;
  options.add_to(flags);
  device.add_to(flags);
  input.add_to(flags);
  data.add_to(flags);
  flags.parse();
  data.apply(flags, invocation.custom_model);
  complete_bigtable(flags, data.options.bigtable);
  if (input.input_only) {
    input.run(data, options.batch_size, options.steps, flags.json());
    return 0;
  }

  for (const char* name : {"data_dir", "train_csv", "train_data_path", "recipe", "reduced_decoding"}) {
    if (flags[name].given()) print_status(fmt::format("--{} has no effect without --input_only.", name));
  }

  ArchitectureRequest& request = options.architecture;
  request.classes = 2;
  const bool small = resolve_architecture(request).stages() == 3;
  request.image_size = data.options.image_size.value_or(small ? 32 : 224);
  request.classes = data.options.num_label_classes.value_or(small ? 10 : 1000);
  const Architecture architecture = resolve_architecture(request);
  const Model model = invocation.custom_model != nullptr
                          ? *invocation.custom_model
                          : Model{describe(architecture), resnet_function(architecture)};
  const Network network = {model.function,
                           {.classes = request.classes},
                           {DType::U8, {kBatch, request.image_size, request.image_size, 3}},
                           imagenet_normalization()};

  const auto backend = open_device(device.options(*invocation.group));
  const int64_t batch = options.batch_size.value_or(small ? 128 : 32);
  if (batch % backend->all_replicas() != 0)
    fail_usage("--batch_size {} does not divide over {} devices", batch, backend->all_replicas());
  if (options.compute_type() != DType::F32 && !backend->accelerates(options.compute_type())) {
    print_status(fmt::format("--dtype {} is not faster than fp32 on this device.", options.dtype));
  }
  const Workload workload =
      (options.inference ? inference_workload : training_workload)(*backend, network, options, batch);
  post_notice(fmt::format("Timing {} of {} at {} pixels, batch {}, on {}, with synthetic data.",
                          options.inference ? "inference" : "training", model.name, request.image_size, batch,
                          backend->description()));
  const std::vector<double> times = time_steps(workload, options, *invocation.group);
  const double speed = static_cast<double>(batch) / median(times);
  const int64_t peak_memory = peak_resident_memory();

  std::optional<StepProfile> profile;
  if (options.profile) {
    std::vector<std::vector<KernelProfile>> runs(std::min<size_t>(times.size(), 25));
    std::ranges::generate(runs, workload.profile);
    profile.emplace(runs, backend->measure_peaks());
  }
  if (flags.json()) {
    JsonObject result;
    result.number("images_per_second", speed)
        .integer("peak_memory_bytes", peak_memory)
        .number("step_seconds", median(times))
        .integer("steps", std::ssize(times))
        .text("device", backend->description())
        .boolean("synthetic", true);
    if (profile) result.raw("profile", profile->json());
    print_line(result.str());
    return 0;
  }
  const auto [fastest, slowest] = std::ranges::minmax(times);
  print_line(fmt::format(
      "{:.2f} images/s; a step takes {:.1f} ms (median of {}, from {:.1f} to {:.1f}); peak memory {}", speed,
      median(times) * 1e3, times.size(), fastest * 1e3, slowest * 1e3, format_bytes(peak_memory)));
  if (profile) profile->print();
  return 0;
}

}  // namespace resnet
