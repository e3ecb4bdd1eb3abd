#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "app/cli/console.h"
#include "app/commands/bench_input.h"
#include "app/commands/bench_profile.h"
#include "app/commands/bench_scaling.h"
#include "app/commands/commands.h"
#include "app/compat/device_flags.h"
#include "core/dtype.h"
#include "core/error.h"
#include "core/machine.h"
#include "core/notice.h"
#include "core/random.h"
#include "graph/mixed_precision.h"
#include "graph/passes.h"
#include "models/family.h"
#include "runtime/open_model.h"
#include "runtime/precision.h"
#include "settings/options.h"
#include "settings/table.h"
#include "tasks/calibrated_graph.h"
#include "train/config/network.h"

namespace resnet {
namespace {

struct BenchOptions {
  std::optional<int64_t> batch_size, micro_batch_size, steps;
  int64_t warmup_steps = 2;
  std::optional<DType> dtype;
  bool inference = false, profile = false;
  std::optional<std::string> model_dir;
  std::optional<int> model_threads;

  void add_to(Flags& flags) {
    flags.heading("Timing");
    flags.add("batch_size", batch_size, "by default 32, 128 for the CIFAR network, and 1 with --model_dir")
        .alias("train_batch_size")
        .range(1, 1e9)
        .prominent();
    flags.add("micro_batch_size", micro_batch_size, "examples at a time; by default the whole batch")
        .range(1, 1e9);
    flags.add("dtype", dtype,
              "auto, fp32, bf16 or fp16; auto is what `train` would choose, or with --model_dir `predict`");
    flags.add("inference", inference, "time prediction instead of training").prominent();
    flags.add("model_dir", model_dir, "time the prediction of this run or export, in place of a new network")
        .path()
        .prominent();
    flags.add("steps", steps, "steps to time; by default as many as take 5 seconds, and at least 3")
        .alias("train_steps")
        .range(1)
        .prominent();
    flags.add("warmup_steps", warmup_steps, "steps before the timed ones").range(1);
    flags.add("profile", profile, "also show each kernel's time, GFLOP/s and GB/s").prominent();
    flags.add("model_threads", model_threads, "estimate how well the step would use this many cores")
        .range(1, 1024)
        .prominent();
  }
};

// One step on one batch of noise, to be repeated.
struct Workload {
  std::function<PendingOutputs()> start;
  std::function<std::vector<KernelProfile>()> profile;
};

struct Subject {
  std::string name;
  Network network;
  int64_t usual_batch = 0;
  std::optional<Checkpoint> trained;  ///< if there is one, `network` has only its images
};

Subject trained_subject(const std::string& model_dir, const Host& host) {
  Checkpoint model = open_model({.model_dir = model_dir}, Monitor(host));
  const Graph& graph = model.inference;
  return {
      describe_model(model), {.images = graph.type(graph.inputs().at(kImagesInput))}, 1, std::move(model)};
}

/// The network at the size of its usual data: ImageNet, or CIFAR-10.
Subject choose_subject(const TrainConfig& config, const Model& custom) {
  struct UsualData {
    int image_size, classes, batch;
  };
  constexpr UsualData kImageNet = {224, 1000, 32}, kCifar = {32, 10, 128};
  const Recipe recipe = {.defaults = {.resnet_size = 50}};
  TrainConfig recorded = config;
  const bool small =
      new_architecture(recorded, recipe, kImageNet.image_size, kImageNet.classes)->is_for_small_images();
  const UsualData usual = small ? kCifar : kImageNet;
  const int side = config.image_size.value_or(usual.image_size);
  const int classes = config.num_label_classes.value_or(usual.classes);
  const ArchitecturePtr architecture =
      custom.function ? custom_architecture(custom) : new_architecture(recorded, recipe, side, classes);
  return {architecture->describe(),
          {architecture->function(recorded),
           {.classes = classes},
           {DType::U8, {kBatch, side, side, 3}},
           imagenet_normalization()},
          usual.batch};
}

Tensor noise_images(const Type& type, int64_t batch) {
  Shape shape = type.shape;
  shape[0] = batch;
  Tensor images(DType::U8, shape);
  Random random({0});
  for (uint8_t& value : images.values<uint8_t>()) value = static_cast<uint8_t>(random.below(256));
  return converted(images, type.dtype);
}

StepBatch noise_batch(const Network& network, const Task& task, int64_t size) {
  Random random({0});
  DataSplit split;
  Batch batch = {noise_images(network.images, size)};
  for (int64_t index = 0; index < size; ++index) {
    split.targets.add_class(static_cast<int32_t>(random.below(network.context.classes)));
    batch.indices.push_back(index);
  }
  return {batch.images, task.targets(batch, split, network.context.classes, {})};
}

Workload inference_workload(Backend& backend, const Subject& subject, DType dtype, int64_t batch) {
  const Graph graph =
      as_single_replica(subject.trained ? calibrated_graph(*subject.trained, dtype)
                                        : with_mixed_precision(inference_graph(subject.network), dtype));
  const std::shared_ptr program = backend.compile(graph, batch / backend.all_replicas());
  if (subject.trained) {
    for (const Variable& variable : graph.variables())
      backend.set_variable(variable.name, subject.trained->tensors.at(variable.name));
  } else {
    initialize_variables(backend, graph.variables(), 0);
  }
  const TensorMap inputs = {
      {kImagesInput, noise_images(subject.network.images, batch / backend.group().size())}};
  return {[=] { return program->start(inputs); }, [=] { return program->profile(inputs); }};
}

Workload training_workload(Backend& backend, const Network& network, const BenchOptions& options, DType dtype,
                           int64_t batch) {
  constexpr double kRate = 1e-3;  // low enough that noise does not diverge
  const Task& task = task_named(kDefaultTask);
  const int64_t per_replica = batch / backend.all_replicas();
  const int64_t micro_batch = options.micro_batch_size.value_or(per_replica);
  if (per_replica % micro_batch != 0) {
    fail_usage("--micro_batch_size {} does not divide the {} examples of a device", micro_batch, per_replica);
  }
  const StepGraphs graphs = build_step(
      network,
      {.optimizer = {.kind = Optimizer::Nesterov, .weight_decay = 1e-4, .decay_scope = DecayScope::All},
       .objective = task.objective({}),
       .micro_batches = static_cast<int>(per_replica / micro_batch),
       .replicas = backend.all_replicas(),
       .dtype = dtype});
  const auto step = std::make_shared<TrainStep>(backend, graphs, micro_batch);
  initialize_variables(backend, graphs.variables, 0);
  const StepBatch examples = noise_batch(network, task, batch / backend.group().size());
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
    const double seconds = Seconds(now - std::exchange(last, now)).count();
    if (step < 0) continue;
    times.push_back(seconds);
    total += seconds;
  }
  running();
  return times;
}

using WorkloadMaker = std::function<Workload(Backend&)>;

// The two plans take turns, so that a drift in the machine's speed touches both.
ModelledScaling model_scaling(DeviceOptions device, const WorkloadMaker& make, const BenchOptions& options) {
  constexpr int64_t kLeastRuns = 5, kMostRuns = 101;
  constexpr double kSeconds = 5;
  struct Side {
    std::unique_ptr<Backend> backend;
    Workload workload;
    std::vector<std::vector<KernelProfile>> runs;
  };
  const auto side_for = [&](int threads) {
    device.planned_threads = threads;
    Side side = {open_device(device)};
    side.workload = make(*side.backend);
    side.workload.start()();
    return side;
  };
  const int threads = options.model_threads.value();
  Side one = side_for(1), many = side_for(threads);
  const auto start = Clock::now();
  const auto wants_more = [&](int64_t runs) {
    if (options.steps) return runs < *options.steps;
    return device.group->any(runs < kLeastRuns || (runs < kMostRuns && seconds_since(start) < kSeconds));
  };
  while (wants_more(std::ssize(one.runs))) {
    for (Side* side : {&one, &many}) side->runs.push_back(side->workload.profile());
  }
  return {median_run(one.runs), median_run(many.runs), threads};
}

}  // namespace

int run_bench(Invocation& invocation) {
  Flags& flags = invocation.flags;
  BenchOptions options;
  TrainConfig config;
  DeviceFlags device;
  InputBench input;
  add_network_settings(flags, config);
  options.add_to(flags);
  add_device_settings(flags, config);
  device.add_to(flags);
  input.add_to(flags);
  add_data_settings(flags, config);
  add_image_settings(flags, config);
  flags.parse();
  device.apply_project(config);
  const ContextScope scope(console_context(config.cache_dir));
  if (input.input_only) {
    DataOptions data = invocation.data_options(config);
    data.image_size = config.image_size;
    flags.fill_defaults();
    input.run(data, config, options.batch_size, options.steps, flags.json());
    return 0;
  }

  for (const char* flag : {"data_dir", "train_csv", "train_data_path", "recipe", "reduced_decoding"}) {
    if (flags[flag].given()) print_status(fmt::format("--{} has no effect without --input_only.", flag));
  }

  if (options.model_dir) {
    options.inference = true;
    for (const char* flag : {"model", "resnet_size", "image_size", "num_label_classes"}) {
      if (flags[flag].given()) fail_usage("--model_dir decides the network; leave --{} out", flag);
    }
  }
  const Subject subject = options.model_dir ? trained_subject(*options.model_dir, invocation.host())
                                            : choose_subject(config, invocation.custom);
  device.apply(config);
  const auto backend = open_device(device_options(config, invocation.host()));
  const int64_t batch = options.batch_size.value_or(subject.usual_batch);
  if (batch % backend->all_replicas() != 0)
    fail_usage("--batch_size {} does not divide over {} devices", batch, backend->all_replicas());
  const DType dtype = subject.trained ? choose_dtype(options.dtype, *subject.trained, *backend)
                                      : choose_dtype(options.dtype, *backend);
  const WorkloadMaker make_workload = [&](Backend& on) {
    return options.inference ? inference_workload(on, subject, dtype, batch)
                             : training_workload(on, subject.network, options, dtype, batch);
  };
  notice("Timing {} of {} at {} pixels, batch {}, in {} on {}, with synthetic data.",
         options.inference ? "inference" : "training", subject.name, subject.network.images.shape[1], batch,
         compute_type_name(dtype), backend->description());
  if (options.model_threads) {
    if (options.profile) fail_usage("--model_threads and --profile show different things; give one of them");
    const ModelledScaling scaling =
        model_scaling(device_options(config, invocation.host()), make_workload, options);
    flags.json() ? print_json(scaling.json()) : scaling.print();
    return 0;
  }
  const Workload workload = make_workload(*backend);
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
    OrderedJson result = {
        {"images_per_second", speed}, {"peak_memory_bytes", peak_memory}, {"step_seconds", median(times)},
        {"steps", times.size()},      {"device", backend->description()}, {"dtype", compute_type_name(dtype)},
        {"synthetic", true}};
    if (profile) result["profile"] = profile->json();
    print_json(result);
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
