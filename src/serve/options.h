#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/device.h"

namespace resnet::serve {

/// Under the names of the flags, whose help says what each means (app/commands/serve.cc).
struct Limits {
  int64_t max_body_bytes = int64_t{64} << 20;
  int64_t max_buffered_bytes = int64_t{1} << 30;
  int max_header_bytes = 16 << 10;
  int max_json_depth = 16;
  int max_instances = 256;
  int64_t max_pixels_in_flight = int64_t{1} << 28;
  int max_queue = 512;
  int max_connections = 1000;
  double request_timeout = 30;
  double idle_timeout = 120;

  /// There is always room for one body.
  int64_t buffered_bytes() const { return std::max(max_buffered_bytes, max_body_bytes); }
};

/// A model under one name, and which of its versions to serve.
struct ModelConfig {
  static constexpr int64_t kAll = INT64_MAX;

  std::string name;
  std::string base_path;
  /// How many of the highest versions that load.
  int64_t latest = 1;
  /// If there are any, no other version is served.
  std::set<int64_t> specific;
  std::map<std::string, int64_t> labels;
  /// If it is set, the path is that of a run's checkpoint, and this is its one version.
  std::optional<int64_t> step;
};

struct Batching {
  /// Takes the place of the device's own largest size.
  std::optional<int> max_batch_size;
  /// A size that is only allowed. A processor gains nothing from passing its own.
  std::optional<int> ceiling;
  /// How long an image may wait for its batch to fill.
  double wait_seconds = 0;
};

/// The contents of PEM files.
struct GrpcTls {
  std::string key, certificate, client_authority;
  bool verifies_clients = false;
};

struct GrpcOptions {
  std::string socket_path;
  std::map<std::string, std::string> channel_arguments;
  /// In place of the files that both protocols share.
  std::optional<GrpcTls> tls;
  bool health_service = false;
  /// Whether outputs are sent as `tensor_content` rather than as lists.
  bool packs_outputs = false;
};

struct Monitoring {
  std::vector<std::string> paths = {"/metrics", "/monitoring/prometheus/metrics"};
  /// Whether predictions are also counted under TensorFlow Serving's name for them.
  bool counts_as_tensorflow = false;
};

struct Options {
  std::string model_base_path;
  std::string model_name = "default";
  /// Takes the place of the path.
  std::string model_dir;
  /// Takes the place of all three.
  std::string model_config_file;
  double model_config_file_poll_wait_seconds = 0;
  bool allow_version_labels_for_unavailable_models = false;
  double file_system_poll_wait_seconds = 1;

  std::string host = "127.0.0.1";
  int rest_api_port = 8501;
  int port = 8500;
  std::string token;  ///< empty for none
  std::string tls_certificate_file, tls_key_file;
  /// Further paths for the health check and for predictions, as Vertex AI names them.
  std::string health_route, predict_route;
  std::optional<int> rest_api_timeout_in_ms;
  bool rest_api_enable_cors_support = false;
  GrpcOptions grpc;
  Monitoring monitoring;

  std::string release;  ///< of this program, for the clients that ask
  Batching batching;
  DeviceOptions device;
  std::optional<DType> dtype;  ///< empty means auto, which each version settles for itself
  Limits limits;

  /// "host:port", with brackets around an IPv6 address.
  std::string address(int number) const {
    return (host.find(':') == std::string::npos ? host : "[" + host + "]") + ":" + std::to_string(number);
  }
};

}  // namespace resnet::serve
