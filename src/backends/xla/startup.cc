#include "backends/xla/startup.h"

#include <dlfcn.h>

#include <algorithm>
#include <csignal>
#include <mutex>
#include <numeric>

#include "core/environment.h"
#include "core/error.h"
#include "core/machine.h"
#include "core/notice.h"
#include "io/file.h"

namespace resnet::xla {
namespace {

constexpr const char* kSkipMetadataQuery = "TPU_SKIP_MDS_QUERY";
constexpr const char* kToolkitFlag = "xla_gpu_cuda_data_dir";

// Has the program set a variable that a plugin reads, or else tells the user what it would be for.
void request_variable(const SetEnvironment& set_environment, const char* name, const std::string& value,
                      std::string_view purpose) {
  if (environment(name) == value) return;
  if (set_environment) {
    set_environment(name, value);
  } else {
    notice("To {}, set {}={} in the environment.", purpose, name, value);
  }
}

void request_unless_given(const SetEnvironment& set_environment, const char* name, const std::string& value,
                          std::string_view purpose) {
  if (environment(name).empty()) request_variable(set_environment, name, value, purpose);
}

// Whatever its name, a file may be libtpu, which asks the cloud's metadata server for a TPU unless told not
// to.
void forbid_metadata_query(const std::string& plugin, const SetEnvironment& set_environment) {
  const auto forbidden = [] {
    const std::string value = environment(kSkipMetadataQuery);
    return value == "1" || value == "true";
  };
  if (!forbidden() && set_environment) set_environment(kSkipMetadataQuery, "1");
  if (forbidden() || is_known_gpu_or_cpu_plugin(plugin)) return;
  fail("{} might be libtpu, which would look for a TPU on the network; set {}=1 in the environment", plugin,
       kSkipMetadataQuery);
}

bool is_for_cuda_12(const std::string& plugin) { return base_name(parent_path(plugin)) == "xla_cuda12"; }

// The plugin opens NVIDIA's libraries by name as it needs them. Once loaded, pip's copies are what it finds.
void prepare_cuda(const std::string& plugin) {
  const std::string nvidia = join_path(parent_path(parent_path(parent_path(plugin))), "nvidia");
  if (!is_folder(nvidia)) return;
  constexpr const char* kCuda12[] = {"cuda_runtime/lib/libcudart.so.12", "cuda_nvrtc/lib/libnvrtc.so.12",
                                     "cublas/lib/libcublasLt.so.12", "cublas/lib/libcublas.so.12"};
  constexpr const char* kCuda13[] = {"cu13/lib/libcudart.so.13", "cu13/lib/libnvrtc.so.13",
                                     "cu13/lib/libcublasLt.so.13", "cu13/lib/libcublas.so.13"};
  const auto load = [&](const char* library) {
    dlopen(join_path(nvidia, library).c_str(), RTLD_LAZY | RTLD_LOCAL);
  };
  std::ranges::for_each(is_for_cuda_12(plugin) ? kCuda12 : kCuda13, load);
  load("nccl/lib/libnccl.so.2");
  load("cudnn/lib/libcudnn.so.9");
}

bool names_a_file(const std::string& flags) {
  return !flags.empty() && flags.find("--") == std::string::npos;
}

// XLA assembles its kernels with the toolkit's ptxas and libdevice. This is pip's copy beside the plugin, or
// empty if there is none or XLA_FLAGS makes its own choice.
std::string cuda_toolkit(const XlaOptions& options) {
  if (options.platform != Platform::Gpu) return {};
  const std::string plugin = canonical_path(options.plugin);
  const std::string toolkit = join_path(parent_path(parent_path(parent_path(plugin))),
                                        is_for_cuda_12(plugin) ? "nvidia/cuda_nvcc" : "nvidia/cu13");
  const std::string flags = environment("XLA_FLAGS");
  if (names_a_file(flags) || flags.find(kToolkitFlag) != std::string::npos) return {};
  return is_file(join_path(toolkit, "bin/ptxas")) ? toolkit : "";
}

// The variable also reaches what the plugin does outside a compilation. Without it, `compile_options` names
// the toolkit.
void point_at_cuda_toolkit(const XlaOptions& options) {
  const std::string toolkit = cuda_toolkit(options);
  const bool quotable = toolkit.find('\'') == std::string::npos;
  if (toolkit.empty() || !quotable || !options.set_environment) return;
  options.set_environment("XLA_FLAGS",
                          fmt::format("--{}='{}' {}", kToolkitFlag, toolkit, environment("XLA_FLAGS")));
}

/// libtpu takes over signals as it starts, and would end the process before the run is saved. This gives them
/// back to the program.
class SignalKeeper {
 public:
  SignalKeeper() {
    for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGUSR1}) sigaction(number, nullptr, &actions_[number]);
  }
  ~SignalKeeper() {
    for (const auto& [number, action] : actions_) sigaction(number, &action, nullptr);
  }
  SignalKeeper(const SignalKeeper&) = delete;
  SignalKeeper& operator=(const SignalKeeper&) = delete;

 private:
  std::map<int, struct sigaction> actions_;
};

const PJRT_Api* load_quietly(const std::string& path, const SetEnvironment& set_environment) {
  request_unless_given(set_environment, "TF_CPP_MIN_LOG_LEVEL", "2", "silence the plugin's own log");
  const SignalKeeper signals;
  return load_plugin(canonical_path(path));
}

void require_plugin_file(const std::string& path) {
  if (!is_file(path)) fail("{}: there is no such PJRT plugin; `resnet info` lists the plugins", path);
}

Shape device_numbers(int64_t first, int count) {
  Shape numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

PluginOptions client_options(const XlaOptions& options) {
  if (options.platform == Platform::Cpu)
    return {{"cpu_device_count", int64_t{std::max(options.replicas, 1)}}};
  if (options.platform == Platform::Tpu) return {};
  // Memory is taken as needed, so that `eval --watch` can share a GPU with the trainer.
  PluginOptions chosen = {{"preallocate", false}, {"memory_fraction", 0.92F}};
  // The plugin would take memory on every GPU that it sees.
  if (options.replicas > 0) chosen["visible_devices"] = device_numbers(0, options.replicas);
  const Group& group = *options.group;
  if (group.size() == 1) return chosen;
  chosen.insert({{"node_id", int64_t{group.rank()}}, {"num_nodes", int64_t{group.size()}}});
  // Ranks on one host take a GPU each, or as many as asked, unless the launcher has shown each its own.
  const std::vector<std::string> shown =
      options.group->gather(host_name() + " " + view_of_gpus(), Patience::Unlimited);
  const std::string& mine = shown[group.rank()];
  if (std::ranges::count(shown, mine) > 1) {
    const int each = std::max(options.replicas, 1);
    const int64_t earlier_ranks = std::count(shown.begin(), shown.begin() + group.rank(), mine);
    chosen["visible_devices"] = device_numbers(earlier_ranks * each, each);
  }
  return chosen;
}

// A server has a back end for each version, and a program may train and then evaluate. They share a client:
// libtpu allows a process only one, and on a GPU each would keep a pool of memory to itself.
std::shared_ptr<const Client> shared_client(const PJRT_Api* api, const XlaOptions& options) {
  static std::mutex mutex;
  static std::map<std::string, std::weak_ptr<const Client>> clients;
  static auto& kept_for_good =
      *new std::vector<std::shared_ptr<const Client>>;  // the plugin may be gone at exit
  std::string key = canonical_path(options.plugin);
  if (options.platform == Platform::Cpu)
    key += fmt::format(" {} {}", std::max(options.replicas, 1), options.threads);
  if (options.platform == Platform::Gpu) key += fmt::format(" {}", options.group->size());
  const std::scoped_lock lock(mutex);
  if (std::shared_ptr<const Client> open = clients[key].lock()) return open;
  const SignalKeeper signals;
  auto client = std::make_shared<const Client>(api, client_options(options), *options.group);
  clients[key] = client;
  // Only the client's end gives a GPU's memory back.
  if (options.platform != Platform::Gpu) kept_for_good.push_back(client);
  return client;
}

std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

std::string number_field(int field, int64_t value) { return varint(field << 3) + varint(value); }

std::string bytes_field(int field, const std::string& bytes) {
  return varint(field << 3 | 2) + varint(bytes.size()) + bytes;
}

// An entry of env_option_overrides, which changes one of XLA's flags and leaves the others their defaults.
std::string flag_override(const std::string& name, const std::string& encoded_value) {
  return bytes_field(7, bytes_field(1, name) + bytes_field(2, encoded_value));
}

std::string text_flag(const std::string& name, const std::string& value) {
  return flag_override(name, bytes_field(1, value));
}

std::string boolean_flag(const std::string& name, bool value) {
  return flag_override(name, number_field(2, value));
}

}  // namespace

std::shared_ptr<const Client> open_client(const XlaOptions& options) {
  const bool for_tpu =
      options.platform == Platform::Tpu || platform_of_plugin(options.plugin) == Platform::Tpu;
  if (for_tpu && !hardware_present(Platform::Tpu)) {
    fail("{} is for TPUs, and this machine has none; use another --device or --pjrt_plugin", options.plugin);
  }
  require_plugin_file(options.plugin);
  if (!hardware_present(Platform::Tpu)) forbid_metadata_query(options.plugin, options.set_environment);
  if (options.platform == Platform::Gpu) {
    prepare_cuda(canonical_path(options.plugin));
    point_at_cuda_toolkit(options);
  }
  if (options.platform == Platform::Cpu && options.threads > 0) {
    request_variable(options.set_environment, "PJRT_NPROC", std::to_string(options.threads),
                     "limit the threads of xla-cpu");
  }
  const PJRT_Api* api = load_quietly(options.plugin, options.set_environment);
  std::shared_ptr<const Client> client = shared_client(api, options);
  const std::string name = client->platform();
  const Platform actual = name == "cpu" ? Platform::Cpu : name == "tpu" ? Platform::Tpu : Platform::Gpu;
  if (actual != options.platform) {
    fail("{} is a plugin for --device {}, not {}", options.plugin, device_name(actual),
         device_name(options.platform));
  }
  return client;
}

bool determinism_is_asked_for() {
  std::string flags = environment("XLA_FLAGS");
  if (names_a_file(flags) && is_file(flags)) flags = read_file(flags);
  // The end of both xla_gpu_deterministic_ops and xla_gpu_exclude_nondeterministic_ops.
  return flags.find("deterministic_ops") != std::string::npos;
}

const PJRT_Api* load_tpu_compiler(const std::string& path, const SetEnvironment& set_environment) {
  require_plugin_file(path);
  forbid_metadata_query(path, set_environment);
  // With the query skipped, libtpu wants to be told these. They do not affect what it compiles.
  constexpr std::string_view kPurpose = "compile without a TPU";
  request_unless_given(set_environment, "TPU_WORKER_HOSTNAMES", "localhost", kPurpose);
  request_unless_given(set_environment, "TPU_WORKER_ID", "0", kPurpose);
  request_unless_given(set_environment, "TPU_ACCELERATOR_TYPE", "v4-8", kPurpose);
  return load_quietly(path, set_environment);
}

std::string compile_options(const XlaOptions& options, const std::vector<int>& device_ids) {
  const int64_t replicas = std::ssize(device_ids);
  std::string ids;
  for (int id : device_ids) ids += number_field(1, id);
  const std::string assignment = number_field(1, replicas) + number_field(2, 1) + bytes_field(3, ids);
  // No device ordinal, the replicas, one partition, and where each replica runs.
  const std::string build =
      number_field(1, -1) + number_field(4, replicas) + number_field(5, 1) + bytes_field(9, assignment);
  std::string encoded = bytes_field(3, build);
  // The fast maximum drops NaN, which would hide a run that has diverged.
  if (options.platform == Platform::Cpu) encoded += boolean_flag("xla_cpu_enable_fast_min_max", false);
  if (const std::string toolkit = cuda_toolkit(options); !toolkit.empty())
    encoded += text_flag(kToolkitFlag, toolkit);
  return encoded;
}

}  // namespace resnet::xla
