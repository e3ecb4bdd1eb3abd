#include "models/common/torch_options.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/error.h"
#include "models/import/foreign_model.h"

namespace resnet {
namespace {

const Json& options_of(const TorchConfig& config) {
  static const Json none = Json::object();
  const Json& fields = *config.fields;
  if (config.library == TorchConfig::Library::Transformers) return fields;
  const auto arguments = fields.find("model_args");
  return arguments == fields.end() || arguments->is_null() ? none : *arguments;
}

bool changes_no_layer(std::string_view key) {
  const bool is_dropout = key.find("drop_") != std::string_view::npos && key.ends_with("_rate");
  return is_dropout || key == "num_classes" || key == "in_chans" || key == "img_size";
}

}  // namespace

TorchOptions::TorchOptions(const TorchConfig& config) : config_(config), options_(options_of(config)) {}

bool TorchOptions::has(const char* key) const {
  return options_.contains(key) && !options_.at(key).is_null();
}

template <class T>
void TorchOptions::read_value(const char* key, T& field) {
  read_.insert(key);
  field = field_or(options_, key, field);
}

void TorchOptions::read(const char* key, bool& field) { read_value(key, field); }
void TorchOptions::read(const char* key, double& field) { read_value(key, field); }
void TorchOptions::read(const char* key, std::string& field) { read_value(key, field); }

void TorchOptions::read(const char* key, int& field) {
  if (has(key) && !options_.at(key).is_number_unsigned()) refuse(key);
  int64_t wide = field;
  read_value(key, wide);
  if (wide < 0) refuse(key);
  field = clamped_size(wide);
}

void TorchOptions::read(const char* key, Activation& field) {
  std::string name(kActivationNames[static_cast<size_t>(field)]);
  read(key, name);
  const std::optional<Activation> activation = activation_named(name);
  if (!activation) refuse(key);
  field = *activation;
}

void TorchOptions::read_or_zero(const char* key, double& field) {
  if (options_.contains(key)) field = 0;
  read(key, field);
}

void TorchOptions::require_square(const char* key) {
  read_.insert(key);
  if (!has(key)) return;
  const Json& size = options_.at(key);
  if (size.is_array() && size.at(0) != size.at(1)) refuse(key);
}

std::string TorchOptions::global_pool(const std::string& usual) {
  std::string pool = usual;
  read("global_pool", pool);
  // timm writes this field, but does not read it back.
  const std::string noted = field_or(*config_.fields, "global_pool", pool);
  if (noted != pool) {
    fail(R"({}: its config.json has the global_pool '{}', but timm would build {} with '{}'; say which is )"
         R"(meant, in that field and in "model_args": {{"global_pool": ...}})",
         config_.source, noted, config_.architecture, pool);
  }
  return pool;
}

void TorchOptions::require_average_pool() {
  const std::string pool = global_pool("avg");
  const bool is_average = pool == "avg" || pool == "fast" || pool == "fastavg";
  // A body may have been saved without any, and then gets the usual one with its classifier.
  const bool is_bare_body = pool.empty() && field_or(*config_.fields, "num_classes", Json()) == 0;
  if (!is_average && !is_bare_body) refuse("global_pool");
}

void TorchOptions::refuse_unread(std::initializer_list<std::string_view> sizes) const {
  for (const auto& [key, value] : options_.items()) {
    if (!read_.contains(key) && !changes_no_layer(key) && std::ranges::count(sizes, key) == 0) refuse(key);
  }
}

void TorchOptions::refuse(const std::string& key) const {
  refuse_variant(config_.source,
                 fmt::format("{} with the option {}={}", config_.architecture, key, options_.at(key).dump()));
}

void require_config(const std::string& path, std::string_view what, std::string_view example) {
  fail(R"({}: holds {}, whose weights do not show all that it computes; put the config.json that came with )"
       R"(them beside the file, or one with timm's name and preprocessing, such as {{"architecture": "{}", )"
       R"("pretrained_cfg": {{...}}}})",
       path, what, example);
}

}  // namespace resnet
