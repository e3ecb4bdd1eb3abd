#pragma once

#include <cstdint>
#include <optional>
#include <string>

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
};

struct Options {
  std::string model_base_path;
  std::string model_name = "default";
  std::string host = "127.0.0.1";
  int rest_api_port = 8501;
  int port = 8500;
  std::string token;  ///< empty for none
  std::string tls_certificate_file, tls_key_file;
  /// Further paths for the health check and for predictions, as Vertex AI names them.
  std::string health_route, predict_route;
  std::optional<int> max_batch_size;
  double file_system_poll_wait_seconds = 1;
  DeviceOptions device;
  Limits limits;

  /// "host:port", with brackets around an IPv6 address.
  std::string address(int number) const {
    return (host.find(':') == std::string::npos ? host : "[" + host + "]") + ":" + std::to_string(number);
  }
};

}  // namespace resnet::serve
