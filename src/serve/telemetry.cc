#include "serve/telemetry.h"

#include <fmt/core.h>

#include "io/text.h"

namespace resnet::serve {
namespace {

std::string label_value(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : to_utf8(text)) {
    if (c == '\\' || c == '"' || c == '\n') quoted += '\\';
    quoted += c == '\n' ? 'n' : c;
  }
  return quoted + '"';
}

}  // namespace

void Telemetry::count_request(std::string_view protocol, int status) {
  const std::scoped_lock lock(mutex_);
  ++requests_[{std::string(protocol), status}];
}

void Telemetry::count_prediction(double seconds) {
  const std::scoped_lock lock(mutex_);
  ++predictions_;
  seconds_ += seconds;
  for (size_t i = 0; i < buckets_.size(); ++i) buckets_[i] += seconds <= kBucketSeconds[i] ? 1 : 0;
}

void Telemetry::count_outcome(const std::string& model, std::string_view outcome) {
  const std::scoped_lock lock(mutex_);
  ++outcomes_[{model, outcome}];
}

void Telemetry::count_batch(int64_t images) {
  const std::scoped_lock lock(mutex_);
  ++batches_;
  images_ += images;
}

void Telemetry::count_load(bool succeeded) {
  const std::scoped_lock lock(mutex_);
  ++(succeeded ? loads_ : failed_loads_);
}

std::string Telemetry::text(const Gauges& gauges) const {
  const std::scoped_lock lock(mutex_);
  std::string text, name;
  const auto declare = [&](std::string_view metric, std::string_view type, std::string_view help) {
    name = fmt::format("resnet_{}", metric);
    text += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, type);
  };
  const auto sample = [&](std::string_view suffix, auto value) {
    text += fmt::format("{}{} {}\n", name, suffix, value);
  };
  const auto single = [&](std::string_view metric, std::string_view help, int64_t value) {
    declare(metric, metric.ends_with("_total") ? "counter" : "gauge", help);
    sample("", value);
  };
  declare("requests_total", "counter", "Requests answered, by protocol and its status code.");
  for (const auto& [key, count] : requests_)
    sample(fmt::format(R"({{protocol="{}",code="{}"}})", key.first, key.second), count);
  declare("prediction_seconds", "histogram", "Time to decode, queue and run a request's images.");
  for (size_t i = 0; i < buckets_.size(); ++i)
    sample(fmt::format(R"(_bucket{{le="{}"}})", kBucketSeconds[i]), buckets_[i]);
  sample(R"(_bucket{le="+Inf"})", predictions_);
  sample("_sum", seconds_);
  sample("_count", predictions_);
  single("images_total", "Images run through the model.", images_);
  single("batches_total", "Batches that they ran in.", batches_);
  single("model_loads_total", "Versions loaded.", loads_);
  single("model_load_failures_total", "Versions that failed to load.", failed_loads_);
  if (!gauges.versions.empty())
    single("model_version", "The first model's highest version.", gauges.versions[0].second);
  declare("served_version", "gauge", "1 for each version that is served.");
  for (const auto& [model, version] : gauges.versions)
    sample(fmt::format(R"({{model={},version="{}"}})", label_value(model), version), 1);
  single("queued_images", "Images being decoded, waiting or running.", gauges.queued_images);
  name = ":tensorflow:serving:request_count";
  if (!outcomes_.empty()) text += fmt::format("# TYPE {} counter\n", name);
  for (const auto& [key, count] : outcomes_)
    sample(fmt::format(R"({{model_name={},status="{}"}})", label_value(key.first), key.second), count);
  return text;
}

}  // namespace resnet::serve
