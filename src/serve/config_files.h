#pragma once

#include <string_view>

#include "serve/options.h"

/// TensorFlow Serving's files of settings, in protobuf's text format. `path` is for messages. Each function
/// throws an Error with the line at fault, and gives a notice of the fields that have no effect.
namespace resnet::serve {

/// The text of such a file.
std::string read_config_file(const std::string& path);

/// --model_config_file.
std::vector<ModelConfig> parse_model_config(std::string_view text, const std::string& path);

struct BatchingParameters {
  std::optional<int> max_batch_size;
  double wait_seconds = 0;
  /// In images.
  std::optional<int> max_queue;
};
/// --batching_parameters_file.
BatchingParameters parse_batching_parameters(std::string_view text, const std::string& path);

/// --monitoring_config_file.
Monitoring parse_monitoring_config(std::string_view text, const std::string& path);

/// --ssl_config_file.
GrpcTls parse_ssl_config(std::string_view text, const std::string& path);

}  // namespace resnet::serve
