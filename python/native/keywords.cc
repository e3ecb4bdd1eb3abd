#include "keywords.h"

#include <nlohmann/json.hpp>

#include "core/error.h"
#include "io/json.h"

namespace resnet::python {
namespace {

const char* name_of(Setting::Kind kind) {
  switch (kind) {
    case Setting::Kind::Boolean: return "boolean";
    case Setting::Kind::Integer: return "integer";
    case Setting::Kind::Number: return "number";
    case Setting::Kind::Path: return "path";
    case Setting::Kind::List: return "list";
    case Setting::Kind::Classes: return "classes";
    case Setting::Kind::Text: break;
  }
  return "text";
}

template <class Config>
OrderedJson rows_of() {
  Config config;
  OrderedJson rows;
  for (const Setting& setting : settings_of(config)) {
    const Setting::Spec& spec = setting.spec();
    rows.push_back(
        {{"name", spec.name},
         {"kind", name_of(spec.kind)},
         {"choices", spec.choices},
         {"help", spec.help + (spec.default_text ? " Default: " + *spec.default_text + "." : "")}});
  }
  return rows;
}

}  // namespace

void set_all(SettingList& list, const Keywords& keywords) {
  for (const auto& [name, text] : keywords) {
    Setting& setting = list[name];
    // With two names, one setting could be given two values.
    if (setting.name() != name) fail_usage("in Python, {} is called {}", name, setting.name());
    setting.set(text);
  }
}

std::string describe_keywords() {
  return dump_json({{"Train", rows_of<TrainConfig>()},
                    {"Evaluate", rows_of<EvaluateConfig>()},
                    {"Export", rows_of<ExportConfig>()},
                    {"Load", rows_of<ClassifierConfig>()}});
}

}  // namespace resnet::python
