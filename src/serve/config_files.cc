#include "serve/config_files.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>

#include <algorithm>

#include "core/error.h"
#include "core/notice.h"
#include "io/file.h"
#include "io/text.h"
#include "serving_config.pb.h"

namespace resnet::serve {
namespace {

class FirstError : public google::protobuf::io::ErrorCollector {
 public:
#if GOOGLE_PROTOBUF_VERSION >= 4022000
  void RecordError(int line, int /*column*/, absl::string_view cause) override {
#else
  void AddError(int line, int /*column*/, const std::string& cause) override {
#endif
    if (text.empty()) text = fmt::format("line {}: {:.200}", line + 1, printable(std::string(cause)));
  }

  std::string text;
};

template <class Message>
Message parse(std::string_view text, const std::string& path) {
  FirstError error;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  Message message;
  if (!parser.ParseFromString(std::string(text), &message))
    fail("{}: {} It must be a {} in protobuf's text format", path, error.text, Message::descriptor()->name());
  return message;
}

void read_policy(const text::Model::Policy& policy, const std::string& subject, ModelConfig& model) {
  if (policy.has_latest()) {
    model.latest = std::max<int64_t>(policy.latest().num_versions(), 1);
  } else if (policy.has_all()) {
    model.latest = ModelConfig::kAll;
  } else if (policy.has_specific()) {
    model.latest = ModelConfig::kAll;
    model.specific.insert(policy.specific().versions().begin(), policy.specific().versions().end());
    if (model.specific.empty()) fail("{} has a specific policy with no versions; list one", subject);
  }
}

ModelConfig model_of(const text::Model& entry, const std::string& path) {
  if (entry.name().empty() || entry.base_path().empty())
    fail("{}: each config needs a name and a base_path", path);
  const std::string subject = fmt::format("{}: the model {}", path, printable(entry.name()));
  if (!entry.model_platform().empty() && entry.model_platform() != "tensorflow") {
    fail("{} has the model_platform '{}'; only 'tensorflow' is served", subject,
         printable(entry.model_platform()));
  }
  if (entry.has_logging_config()) notice("{} has a logging_config, but requests are not logged.", subject);
  ModelConfig model = {entry.name(), entry.base_path()};
  read_policy(entry.model_version_policy(), subject, model);
  for (const text::Model::Label& label : entry.version_labels()) {
    if (label.key().empty() || !model.labels.emplace(label.key(), label.value()).second)
      fail("{} has an empty or repeated label '{}'; give each once", subject, printable(label.key()));
  }
  return model;
}

int64_t at_least(int64_t least, const text::BatchingParameters::Integer& number, std::string_view name,
                 const std::string& path) {
  if (number.value() < least) fail("{}: {} must be at least {}", path, name, least);
  return number.value();
}

}  // namespace

std::string read_config_file(const std::string& path) {
  constexpr int64_t kMaxBytes = 4 << 20;
  return decode_text(read_file(path, kMaxBytes), path);
}

std::vector<ModelConfig> parse_model_config(std::string_view text, const std::string& path) {
  const auto config = parse<text::ModelServerConfig>(text, path);
  // A file that is being written is empty for a moment, which must not unload everything.
  if (config.model_config_list().config().empty())
    fail("{}: lists no model; add a config to its model_config_list", path);
  std::vector<ModelConfig> models;
  std::set<std::string> names;
  for (const text::Model& entry : config.model_config_list().config()) {
    models.push_back(model_of(entry, path));
    if (!names.insert(entry.name()).second)
      fail("{}: lists the model {} twice; give each a name of its own", path, printable(entry.name()));
  }
  return models;
}

BatchingParameters parse_batching_parameters(std::string_view text, const std::string& path) {
  constexpr int64_t kLargestBatch = 4096, kLongestQueue = 1'000'000, kLongestWait = 60'000'000;
  constexpr int64_t kTensorFlowsBatch = 1000;
  const auto file = parse<text::BatchingParameters>(text, path);
  BatchingParameters parameters;
  if (file.has_max_batch_size())
    parameters.max_batch_size =
        std::min(at_least(1, file.max_batch_size(), "max_batch_size", path), kLargestBatch);
  const int64_t micros = at_least(0, file.batch_timeout_micros(), "batch_timeout_micros", path);
  if (micros > kLongestWait) fail("{}: batch_timeout_micros must be at most {}", path, kLongestWait);
  parameters.wait_seconds = static_cast<double>(micros) / 1e6;
  if (file.has_max_enqueued_batches()) {
    const int64_t waiting =
        std::min(at_least(1, file.max_enqueued_batches(), "max_enqueued_batches", path), kLongestQueue);
    // Our queue also counts the batch that is running.
    parameters.max_queue =
        std::min((waiting + 1) * parameters.max_batch_size.value_or(kTensorFlowsBatch), kLongestQueue);
  }
  const auto without_effect = [&](bool given, std::string_view field, std::string_view reason) {
    if (given) notice("{}: {} has no effect: {}.", path, field, reason);
  };
  constexpr std::string_view kOneAtATime = "each version runs one batch at a time, on all its threads";
  constexpr std::string_view kOwnSizes = "requests are split and joined into the sizes that suit the device";
  without_effect(file.has_num_batch_threads(), "num_batch_threads", kOneAtATime);
  without_effect(file.has_thread_pool_name(), "thread_pool_name", kOneAtATime);
  without_effect(!file.allowed_batch_sizes().empty(), "allowed_batch_sizes", kOwnSizes);
  without_effect(file.has_enable_large_batch_splitting(), "enable_large_batch_splitting", kOwnSizes);
  without_effect(file.has_max_execution_batch_size(), "max_execution_batch_size", kOwnSizes);
  without_effect(file.has_pad_variable_length_inputs(), "pad_variable_length_inputs",
                 "inputs have one shape");
  return parameters;
}

Monitoring parse_monitoring_config(std::string_view text, const std::string& path) {
  const auto prometheus = parse<text::MonitoringConfig>(text, path).prometheus_config();
  if (!prometheus.enable()) {
    notice("{}: does not enable Prometheus, so no metrics are served.", path);
    return {.paths = {}};
  }
  Monitoring monitoring = {.counts_as_tensorflow = true};
  if (prometheus.path().empty()) return monitoring;
  if (!prometheus.path().starts_with('/')) fail("{}: the path must begin with a slash", path);
  monitoring.paths.push_back(prometheus.path());
  return monitoring;
}

GrpcTls parse_ssl_config(std::string_view text, const std::string& path) {
  const auto file = parse<text::SSLConfig>(text, path);
  if (file.server_key().empty() || file.server_cert().empty())
    fail("{}: needs a server_key and a server_cert, each with the content of a PEM file", path);
  if (file.client_verify() && file.custom_ca().empty())
    fail("{}: client_verify needs a custom_ca, by which to know the clients", path);
  return {file.server_key(), file.server_cert(), file.custom_ca(), file.client_verify()};
}

}  // namespace resnet::serve
