#include "app/compat/serving_flags.h"

#include <algorithm>

#include "core/error.h"
#include "core/notice.h"
#include "io/text.h"
#include "serve/config_files.h"

namespace resnet {
namespace {

constexpr const char* kHeading = "TensorFlow Serving's flags";

constexpr InertFlags::Group kWithoutEffect[] = {
    {"rest_api_num_threads grpc_max_threads",
     "each connection or call has a thread, up to --max_connections"},
    {"tensorflow_inter_op_parallelism thread_pool_factory_config_file",
     "each version has one pool of threads, which --threads sizes"},
    {"num_load_threads num_unload_threads",
     "versions load and unload one at a time, while others are served"},
    {"max_num_load_retries load_retry_interval_micros",
     "a version that fails is tried again when its file changes"},
    {"?enable_model_warmup num_request_iterations_for_warmup",
     "every batch size is run once before a version is served"},
    {"?enable_per_model_batching_parameters", "all models batch alike"},
    {"?flush_filesystem_caches", "a model's file is not kept in memory"},
    {"tensorflow_session_config_file saved_model_tags ?remove_unused_fields_from_bundle_metagraph "
     "?enable_signature_method_name_check ?prefer_tflite_model ?use_tflite_model num_tflite_pools "
     "num_tflite_interpreters_per_pool",
     "the export's model.safetensors is served, without TensorFlow"},
    {"?xla_cpu_compilation_enabled ?xla_gpu_compilation_enabled ?skip_initialize_tpu",
     "--device chooses what runs the model"},
    {"per_process_gpu_memory_fraction", "a GPU's memory is taken as it is needed"},
    {"mixed_precision", "--dtype chooses the precision"},
    {"?enable_profiler", "`resnet bench --profile` times each operator"},
};

constexpr InertFlags::Group kUnsupported[] = {
    {"platform_config_file", "there is one platform, which --threads and --batching_parameters_file set up"},
    {"?use_alts_credentials", "ALTS is not spoken, but --ssl_config_file and --token_file guard the server"},
};

std::map<std::string, std::string> parse_channel_arguments(const std::string& list) {
  std::map<std::string, std::string> arguments;
  for (const std::string& argument : split_list(list)) {
    const size_t equals = argument.find('=');
    if (equals == std::string::npos)
      fail_usage("--grpc_channel_arguments takes NAME=VALUE,NAME=VALUE, not '{}'", argument);
    arguments[argument.substr(0, equals)] = argument.substr(equals + 1);
  }
  return arguments;
}

}  // namespace

void ServingFlags::add_to(Flags& flags, serve::Options& options) {
  flags.heading(kHeading);
  flags
      .add("model_config_file", options.model_config_file,
           "Lists models, with their version policies and labels, in place of --model_base_path.")
      .path()
      .prominent();
  flags
      .add("model_config_file_poll_wait_seconds", options.model_config_file_poll_wait_seconds,
           "How often to read that again; 0 means never.")
      .range(0, 1e6);
  flags.add("allow_version_labels_for_unavailable_models",
            options.allow_version_labels_for_unavailable_models,
            "Let a label name a version that is not served yet.");
  flags.add("enable_batching", enable_batching_, "Images that wait together always share a batch.");
  flags
      .add("batching_parameters_file", batching_parameters_file_,
           "Sets the largest batch, how long it may wait to fill, and the queue.")
      .path();
  flags
      .add("rest_api_timeout_in_ms", rest_api_timeout_in_ms_,
           "A prediction that takes longer gets 504; 0 means no limit.")
      .range(0);
  flags.add("rest_api_enable_cors_support", options.rest_api_enable_cors_support,
            "Let pages of any site call the server from a browser.");
  flags.add("tensorflow_intra_op_parallelism", intra_op_parallelism_, "As --threads.").range(0, 4096);
  flags.add("tensorflow_session_parallelism", session_parallelism_, "The same, if that is not given.")
      .range(0, 4096);
  flags
      .add("monitoring_config_file", monitoring_config_file_,
           "Says whether, and where, Prometheus is served.")
      .path();
  flags.add("ssl_config_file", ssl_config_file_, "The keys of TLS for gRPC, which may also verify clients.")
      .path();
  flags.add("grpc_socket_path", options.grpc.socket_path, "A Unix socket on which to serve gRPC too.").path();
  flags.add("grpc_channel_arguments", grpc_channel_arguments_,
            "For gRPC's library, as NAME=VALUE,NAME=VALUE.");
  flags.add("enable_grpc_healthcheck_service", options.grpc.health_service, "Serve grpc.health.v1.Health.");
  flags.add("enable_serialization_as_tensor_content", options.grpc.packs_outputs,
            "Send gRPC's outputs as tensor_content.");
  flags.add("version", version_, "Print the release, and end.");
  inert_.add_to(flags, kWithoutEffect, kUnsupported);
}

void ServingFlags::apply(Flags& flags, serve::Options& options, DeviceConfig& device) const {
  inert_.report(flags);
  apply_batching(flags, options);
  if (rest_api_timeout_in_ms_ > 0) options.rest_api_timeout_in_ms = rest_api_timeout_in_ms_;
  const int threads = intra_op_parallelism_ > 0 ? intra_op_parallelism_ : session_parallelism_;
  if (threads > 0 && device.threads.value_or(0) == 0) device.threads = threads;
  options.grpc.channel_arguments = parse_channel_arguments(grpc_channel_arguments_);
  if (const std::string& path = monitoring_config_file_; !path.empty())
    options.monitoring = serve::parse_monitoring_config(serve::read_config_file(path), path);
  if (const std::string& path = ssl_config_file_; !path.empty()) {
    options.grpc.tls = serve::parse_ssl_config(serve::read_config_file(path), path);
    // TensorFlow Serving has no REST unless asked, and ours would be a way round the guard.
    if (!flags["rest_api_port"].given()) options.rest_api_port = 0;
  }
  const bool comes_from_tensorflow = std::ranges::any_of(
      flags, [](const Setting& flag) { return flag.spec().heading == kHeading && flag.given(); });
  if (comes_from_tensorflow && !flags["host"].given())
    notice("Only this machine can connect; to listen as TensorFlow Serving does, pass --host 0.0.0.0.");
}

void ServingFlags::apply_batching(Flags& flags, serve::Options& options) const {
  if (enable_batching_ == false)
    notice(
        "--enable_batching=false has no effect: batching delays no request, and --max_batch_size 1 ends it.");
  const std::string& path = batching_parameters_file_;
  if (path.empty()) return;
  const serve::BatchingParameters parameters =
      serve::parse_batching_parameters(serve::read_config_file(path), path);
  options.batching.ceiling = parameters.max_batch_size;
  options.batching.wait_seconds = parameters.wait_seconds;
  if (parameters.max_queue && !flags["max_queue"].given()) options.limits.max_queue = *parameters.max_queue;
}

}  // namespace resnet
