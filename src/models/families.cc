// The table of families, and what looks a network up in it.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "checkpoint/checkpoint.h"
#include "core/error.h"
#include "graph/quantization.h"
#include "models/family.h"
#include "resnet/config.h"

namespace resnet {

const Family& vit_family();
const Family& convnext_family();
const Family& efficientnet_family();
const Family& regnet_family();
const Family& resnet_variant_family();
const Family& speedrun_family();
const Family& resnet_family();

namespace {

template <class Read>
auto naming_the_file(const Checkpoint& checkpoint, const Read& read) {
  try {
    return read();
  } catch (const Error& error) {
    fail("{}: {}", checkpoint.path, error.what());
  }
}

}  // namespace

// ResNet comes last: it is the default, and refuses by name the weights that resemble its own.
std::vector<const Family*> all_families() {
  return {&vit_family(),    &convnext_family(),       &efficientnet_family(),
          &regnet_family(), &resnet_variant_family(), &speedrun_family(),
          &resnet_family()};
}

ArchitecturePtr create_architecture(const NetworkRequest& request) {
  for (const Family* family : all_families()) {
    if (ArchitecturePtr architecture = family->create(request)) return architecture;
  }
  fail_usage(
      "--model: there is no network '{}'; use one of timm's names that the manual lists, such as resnet18",
      request.settings.model.value_or(""));
}

ArchitecturePtr parse_architecture(std::string_view json) {
  try {
    Json fields = Json::parse(json);
    const Json name = fields.at("family");
    fields.erase("family");
    for (const Family* family : all_families()) {
      if (name == std::string(family->name())) return family->parse(fields);
    }
    fail("the model family {} is unknown to this release; use a newer one", name.dump());
  } catch (const Json::exception& error) {
    fail("the recorded architecture is damaged: {}", error.what());
  }
}

ArchitecturePtr architecture_of(const Checkpoint& checkpoint) {
  return naming_the_file(checkpoint, [&] { return parse_architecture(checkpoint.architecture); });
}

std::string describe_model(const CheckpointInfo& checkpoint) {
  const std::string network = checkpoint.architecture.empty()
                                  ? checkpoint.model
                                  : parse_architecture(checkpoint.architecture)->describe();
  return is_quantized(checkpoint.inference) ? network + " in int8" : network;
}

std::string describe_model(const Checkpoint& checkpoint) {
  const CheckpointInfo& info = checkpoint;
  return naming_the_file(checkpoint, [&] { return describe_model(info); });
}

std::vector<std::string> Architecture::parts(const Graph& inference) const {
  std::vector<std::string> scopes;
  for (const Variable& variable : inference.variables()) {
    const std::string outermost = variable.name.substr(0, variable.name.find('/'));
    if (std::ranges::count(scopes, outermost) == 0) scopes.push_back(outermost);
  }
  return scopes;
}

}  // namespace resnet
