#include "backends/xla/xla_backend.h"

#include <deque>
#include <set>

#include "backends/xla/program_cache.h"
#include "backends/xla/stablehlo.h"
#include "backends/xla/startup.h"
#include "core/dtype.h"
#include "core/error.h"
#include "core/machine.h"
#include "core/notice.h"
#include "core/shape.h"
#include "io/file.h"
#include "io/sha256.h"
#include "io/text.h"

namespace resnet::xla {
namespace {

// Enough to keep a device busy through a hiccup of the host, and few enough to bound the batches held.
constexpr size_t kRunsInFlight = 4;
constexpr int kMostCpuDevices = 64;

// Work that the plugin has been given, with the host memory that it uses until then.
class Work {
 public:
  explicit Work(Client client) : client_(std::move(client)) {}
  ~Work() { settle(); }
  Work(const Work&) = delete;
  Work& operator=(const Work&) = delete;

  Buffer upload(const Tensor& owner, const HostView& view, int device) {
    held_.push_back(owner);
    Client::Upload upload = client_.upload(view, device);
    add(upload.done);
    return upload.buffer;
  }

  /// The parts, one after another along the first axis. The elements arrive by `finish`.
  Tensor download(const std::vector<Buffer>& parts, Type type) {
    if (parts.size() > 1) type.shape[0] *= std::ssize(parts);
    Tensor whole = held_.emplace_back(type.dtype, type.shape);
    const size_t size = whole.bytes().size() / parts.size();
    for (size_t i = 0; i < parts.size(); ++i)
      add(client_.download(parts[i], type.shape.size(), whole.bytes().subspan(i * size, size)));
    return whole;
  }

  void add(const Event& event) { events_.push_back(event); }

  /// Waits for all of it, and throws the first failure.
  void finish() {
    settle();
    if (!failure_.empty()) throw Error(failure_);
  }

  /// Waits, and keeps any failure for `finish`.
  void settle() {
    for (const Event& event : events_) {
      try {
        client_.wait(event);
      } catch (const Error& error) {
        if (failure_.empty()) failure_ = error.what();
      }
    }
    events_.clear();
    held_.clear();
  }

 private:
  Client client_;
  std::vector<Event> events_;
  std::vector<Tensor> held_;
  std::string failure_;
};

struct DeviceVariable {
  Type type;
  std::vector<Buffer> buffers;  // by replica
};

// What a back end's programs share.
struct Devices {
  const Client& client;
  int replicas;
  std::map<std::string, DeviceVariable> variables;
  std::deque<std::shared_ptr<Work>> runs;

  DeviceVariable& variable(const std::string& name) {
    const auto found = variables.find(name);
    if (found == variables.end()) fail("variable '{}' has not been set", name);
    return found->second;
  }

  void wait_until_in_flight(size_t count) {
    while (runs.size() > count) {
      const std::shared_ptr<Work> oldest = runs.front();
      runs.pop_front();
      oldest->finish();
    }
  }
};

// One replica's part of an input. The plugin does any transposing, as it copies.
HostView view_of(const Tensor& tensor, const Port& port, int replica) {
  const Shape& shape = port.type.shape;
  const auto element = static_cast<int64_t>(size_of(port.type.dtype));
  const std::byte* data = tensor.bytes().data() + (port.split ? replica * element_count(shape) * element : 0);
  if (!port.batch_last) return {data, port.type};
  const Shape steps = row_major_strides(shape);
  return {data,
          {port.type.dtype, {shape[1], shape[2], shape[3], shape[0]}},
          {steps[1] * element, steps[2] * element, element, steps[0] * element}};
}

class XlaProgram : public Program {
 public:
  XlaProgram(Devices& devices, Module module, Executable executable)
      : devices_(devices), module_(std::move(module)), executable_(std::move(executable)) {}
  ~XlaProgram() override {
    for (const std::shared_ptr<Work>& run : devices_.runs) run->settle();
  }

  PendingOutputs start(const TensorMap& inputs) override {
    devices_.wait_until_in_flight(kRunsInFlight - 1);
    const auto run = std::make_shared<Work>(devices_.client);
    const std::vector<DeviceVariable*> variables = checked_variables();
    std::vector<Buffer> uploads;
    std::vector<std::vector<PJRT_Buffer*>> arguments(devices_.replicas);
    for (int replica = 0; replica < devices_.replicas; ++replica) {
      for (const Port& port : module_.inputs) {
        Type whole = port.type;
        if (port.split) whole.shape[0] *= devices_.replicas;
        const Tensor& tensor = checked_input(inputs, port.name, whole);
        uploads.push_back(run->upload(tensor, view_of(tensor, port, replica), replica));
        arguments[replica].push_back(uploads.back().get());
      }
      for (const DeviceVariable* variable : variables)
        arguments[replica].push_back(variable->buffers[replica].get());
    }

    const size_t outputs = module_.outputs.size();
    Client::Launch launch = devices_.client.launch(executable_, arguments, outputs + module_.updated.size());
    for (int replica = 0; replica < devices_.replicas; ++replica) {
      run->add(launch.done[replica]);
      for (size_t i = 0; i < module_.updated.size(); ++i) {
        variables[module_.updated[i]]->buffers[replica] = launch.results[replica][outputs + i];
      }
      launch.results[replica].resize(outputs);
    }
    devices_.runs.push_back(run);
    return pending(run, std::move(launch.results));
  }

 private:
  std::vector<DeviceVariable*> checked_variables() const {
    std::vector<DeviceVariable*> variables;
    for (const Port& port : module_.variables) {
      variables.push_back(&devices_.variable(port.name));
      if (variables.back()->type != port.type) {
        fail("variable '{}' is {}, but the program needs {}", port.name, to_string(variables.back()->type),
             to_string(port.type));
      }
    }
    return variables;
  }

  PendingOutputs pending(const std::shared_ptr<Work>& run, std::vector<std::vector<Buffer>> results) const {
    return [run, results = std::move(results), ports = module_.outputs] {
      TensorMap outputs;
      for (size_t i = 0; i < ports.size(); ++i) {
        std::vector<Buffer> parts(ports[i].split ? results.size() : 1);
        for (size_t replica = 0; replica < parts.size(); ++replica) parts[replica] = results[replica][i];
        outputs[ports[i].name] = run->download(parts, ports[i].type);
      }
      run->finish();
      return outputs;
    };
  }

  Devices& devices_;
  Module module_;
  Executable executable_;
};

// Before Ampere, NVIDIA's GPUs only emulate it. Other makers' capabilities are no numbers, such as "gfx90a".
bool gpu_has_bf16(const Client& client) {
  constexpr int kAmpere = 8;
  const std::string capability = client.device_attribute("compute_capability");  // such as "7.5"
  const std::optional<int64_t> major = parse_integer(capability.substr(0, capability.find('.')));
  return !major || *major >= kAmpere;
}

class XlaBackend : public Backend {
 public:
  explicit XlaBackend(const XlaOptions& options)
      : options_(options), client_(open_client(options)), devices_{*client_, options.replicas} {
    const int present = devices_.client.device_count();
    if (devices_.replicas == 0) devices_.replicas = options.platform == Platform::Cpu ? 1 : present;
    if (devices_.replicas > present) {
      fail(
          "{} devices were asked for, but this process has {} ({}); lower --num_gpus or --num_cores, or "
          "start a new process if this one has asked for fewer before",
          devices_.replicas, present, devices_.client.device_kind());
    }
    learn_device_ids();
  }

  std::string description() const override {
    return fmt::format("{} ({} x {})", device_name(options_.platform), replicas(),
                       devices_.client.device_kind());
  }
  int replicas() const override { return devices_.replicas; }
  Group& group() const override { return *options_.group; }
  bool is_accelerator() const override { return options_.platform != Platform::Cpu; }
  bool accelerates(DType dtype) const override {
    if (options_.platform != Platform::Gpu) return options_.platform == Platform::Tpu && dtype == DType::BF16;
    return dtype == DType::F16 || (dtype == DType::BF16 && gpu_has_bf16(devices_.client));
  }

  void set_variable(const std::string& name, const Tensor& value) override {
    DeviceVariable fresh = {{value.dtype(), value.shape()}};
    if (devices_.variables.contains(name) && devices_.variable(name).type != fresh.type) {
      fail("variable '{}' is {} and cannot become {}", name, to_string(devices_.variable(name).type),
           to_string(fresh.type));
    }
    Work work(devices_.client);
    for (int replica = 0; replica < replicas(); ++replica) {
      fresh.buffers.push_back(work.upload(value, {value.bytes().data(), fresh.type}, replica));
    }
    work.finish();
    devices_.variables[name] = std::move(fresh);
  }

  Tensor get_variable(const std::string& name) override {
    const DeviceVariable& variable = devices_.variable(name);
    devices_.wait_until_in_flight(0);
    Work work(devices_.client);
    Tensor value = work.download({variable.buffers[0]}, variable.type);
    work.finish();
    return value;
  }

  std::unique_ptr<Program> compile(const Graph& graph, int64_t batch) override {
    const bool transpose = options_.transpose_input.value_or(options_.platform == Platform::Tpu);
    Module module = lower_to_stablehlo(graph, {batch, all_replicas(), transpose, determinism_is_asked_for()});
    if (!options_.dump_folder.empty()) dump(module);
    const std::string options = compile_options(options_, device_ids_);
    // Plugins compile together across hosts, so one with the program in its cache would leave the others
    // waiting.
    Executable executable = group().size() > 1
                                ? devices_.client.compile({module.text, options})
                                : compile_cached(devices_.client, options_.plugin, {module.text, options});
    require_memory(executable, batch);
    module.text = {};
    return std::make_unique<XlaProgram>(devices_, std::move(module), std::move(executable));
  }

 private:
  void learn_device_ids() {
    std::string own;
    for (int replica = 0; replica < replicas(); ++replica)
      own += fmt::format("{} ", devices_.client.device_id(replica));
    group().require_agreement({{"the number of devices", std::to_string(replicas())}});
    for (const std::string& ids : group().gather(own, Patience::Unlimited)) {
      for (const std::string& id : split_list(ids)) device_ids_.push_back(std::stoi(id));
    }
    // Each rank would otherwise train a model of its own.
    if (std::set(device_ids_.begin(), device_ids_.end()).size() != device_ids_.size())
      fail("the plugin {} does not join the devices of several ranks; run one process", options_.plugin);
  }

  // Named by content, so that a program never replaces another.
  void dump(const Module& module) const {
    make_folders(options_.dump_folder);
    const std::string path = join_path(
        options_.dump_folder, fmt::format("{}-{}.mlir", module.updated.empty() ? "inference" : "training",
                                          sha256(module.text).substr(0, 12)));
    write_file(path, module.text);
    notice("wrote {}", path);
  }

  void require_memory(const Executable& executable, int64_t batch) const {
    const std::optional<MemoryNeed> need = devices_.client.memory_need(executable);
    const std::optional<int64_t> limit =
        options_.platform == Platform::Cpu ? available_memory() / replicas() : devices_.client.memory_limit();
    if (need && limit && need->total() > *limit) {
      fail(
          "{} examples at a time need {} of memory on {}, which has {}; lower --micro_batch_size or "
          "--batch_size",
          batch, format_bytes(need->total()), description(), format_bytes(*limit));
    }
  }

  XlaOptions options_;
  std::shared_ptr<const Client> client_;
  Devices devices_;
  std::vector<int> device_ids_;  // of every rank, in order
};

}  // namespace
}  // namespace resnet::xla

namespace resnet {

std::unique_ptr<Backend> make_xla_backend(const XlaOptions& options) {
  if (options.platform == xla::Platform::Cpu && options.replicas > xla::kMostCpuDevices) {
    fail_usage("xla-cpu can stand in for at most {} devices, not {}", xla::kMostCpuDevices, options.replicas);
  }
  if (!options.dump_folder.empty()) require_writable_folder(options.dump_folder);
  return std::make_unique<xla::XlaBackend>(options);
}

}  // namespace resnet
