#pragma once

#include "app/compat/inert_flags.h"
#include "serve/options.h"

namespace resnet {

/// The flags of TensorFlow Serving that have no like among our own.
class ServingFlags {
 public:
  void add_to(Flags& flags, serve::Options& options);
  /// After parsing: reads the files that they name. Throws Error or UsageError.
  void apply(Flags& flags, serve::Options& options, DeviceConfig& device) const;

  bool wants_version() const { return version_; }

 private:
  void apply_batching(Flags& flags, serve::Options& options) const;

  std::optional<bool> enable_batching_;
  std::string batching_parameters_file_, monitoring_config_file_, ssl_config_file_, grpc_channel_arguments_;
  int intra_op_parallelism_ = 0, session_parallelism_ = 0, rest_api_timeout_in_ms_ = 0;
  bool version_ = false;
  InertFlags inert_;
};

}  // namespace resnet
