#include <nlohmann/json.hpp>

#include "core/error.h"
#include "core/json.h"
#include "models/resnet/architecture.h"

namespace resnet {
namespace {

using ChoiceNames = std::initializer_list<std::string_view>;

/// The stored fields, for both directions. The names of a choice are in the order of its enumerators.
template <class Owner, class Plain, class Choice>
void visit_fields(Owner& architecture, Plain plain, Choice choice) {
  plain("blocks", architecture.blocks);
  plain("bottleneck", architecture.bottleneck);
  plain("filters", architecture.filters);
  plain("classes", architecture.classes);
  plain("epsilon", architecture.epsilon);
  plain("zero_gamma", architecture.zero_gamma);
  choice("version", architecture.version, {"1.5", "2", "paper"});
  choice("stem", architecture.stem, {"7x7", "3x3"});
  choice("projection", architecture.projection, {"every_stage", "when_resized"});
  choice("pool_padding", architecture.pool_padding, {"same", "symmetric"});
  choice("kernel_init", architecture.kernel_init, {"fan_in", "he"});
  choice("classifier_init", architecture.classifier_init, {"glorot", "small_normal"});
}

ResNetArchitecture take_fields(Json& json) {
  const auto take = [&](const char* key) {
    Json value = json.at(key);
    json.erase(key);
    return value;
  };
  ResNetArchitecture architecture;
  visit_fields(
      architecture, [&](const char* key, auto& field) { take(key).get_to(field); },
      [&]<class Enum>(const char* key, Enum& field, ChoiceNames names) {
        const Json name = take(key);
        const auto* found = std::find(names.begin(), names.end(), name.get<std::string>());
        if (found == names.end())
          fail("the {} {} is unknown to this release; use a newer one", key, name.dump());
        field = static_cast<Enum>(found - names.begin());
      });
  return architecture;
}

}  // namespace

std::string serialize(const ResNetArchitecture& architecture) {
  Json json = {{"family", kResNetFamily}};
  visit_fields(
      architecture, [&](const char* key, const auto& field) { json[key] = field; },
      [&](const char* key, auto field, ChoiceNames names) {
        json[key] = names.begin()[static_cast<int>(field)];
      });
  return json.dump();
}

ResNetArchitecture parse_resnet(const Json& fields) {
  Json unread = fields;
  ResNetArchitecture architecture = take_fields(unread);
  if (!unread.empty())
    fail("the architecture's '{}' is unknown to this release; use a newer one", unread.begin().key());
  validate(architecture);
  return architecture;
}

}  // namespace resnet
