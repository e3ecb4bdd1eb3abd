#include "train/config/network.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "graph/passes.h"
#include "graph/serialize.h"
#include "io/text.h"
#include "settings/table.h"

namespace resnet {
namespace {

/// `CheckpointInfo::model`.
std::string program_name(const Model& custom) {
  return custom.function ? custom.name : CheckpointInfo().model;
}

void refuse_other_families(const Architecture& architecture, TrainConfig& s) {
  SettingList list = settings_of(s);
  std::vector<std::string> own;
  for (const Family* family : all_families()) {
    if (family->name() == architecture.family()) own = family->settings();
  }
  for (const Family* family : all_families()) {
    for (const std::string& name : family->settings()) {
      if (!list[name].text() || list.is_option(name) || std::ranges::count(own, name) > 0) continue;
      fail_usage("--{} shapes a network of the family {}, not the model '{}'; leave it out", name,
                 family->name(), architecture.describe());
    }
  }
}

ArchitecturePtr inherited_architecture(TrainConfig& s, const Origin& origin) {
  const Checkpoint& from = origin.checkpoint;
  if (s.model && origin.kind == Origin::Kind::Pretrained)
    fail_usage("--model is for random weights, and --pretrained brings a network of its own; leave one out");
  ArchitecturePtr held = architecture_of(from);
  refuse_other_families(*held, s);
  const bool renamed = has_changed(settings_of(s)["model"], stored_settings(from));
  if (const auto name = renamed ? "model" : held->contradicting_setting(s)) {
    fail_usage("{}: holds a {}, which --{} contradicts; leave the flag out, or {}", from.path,
               held->describe(), *name, origin.advice());
  }
  held->record(s);
  return held;
}

/// A number is short for that stage.
std::vector<std::string> frozen_scopes(std::vector<std::string> scopes, const Architecture& architecture,
                                       const Graph& inference) {
  for (std::string& scope : scopes) {
    if (parse_integer(scope)) scope.insert(0, "stage");
    const auto inside = [&](const Variable& variable) {
      return (variable.name + "/").starts_with(scope + "/");
    };
    if (std::ranges::any_of(inference.variables(), inside)) continue;
    fail_usage("--freeze: the model has no '{}'; choose among {}", scope,
               fmt::join(architecture.parts(inference), ","));
  }
  return scopes;
}

void require_unchanged_function(const Plan& plan, const Origin& origin) {
  const Checkpoint& from = origin.checkpoint;
  // In the plainest operators, since a release may make one operator of several.
  const auto spelt_out = [](const Graph& graph) {
    return serialize(decompose(graph, std::span<const Op>()));
  };
  if (spelt_out(inference_graph(plan.network_for(from.preprocessing))) == spelt_out(from.inference)) return;
  fail("{}: the model function of '{}' has changed since; {}, or pass --allow_changes", from.path, from.model,
       origin.advice());
}

}  // namespace

void require_same_program(const Origin& origin, const Model& custom) {
  if (origin.kind == Origin::Kind::Scratch) return;
  const Checkpoint& from = origin.checkpoint;
  const bool was_custom = from.architecture.empty();
  if (from.model == program_name(custom) && was_custom == static_cast<bool>(custom.function)) return;
  fail("{}: holds the model '{}', and this program trains '{}'; go on with the program that made it, or {}",
       from.path, from.model, program_name(custom), origin.advice());
}

ArchitecturePtr new_architecture(TrainConfig& s, const Recipe& recipe, int image_size, int classes) {
  if (s.custom.function && s.model)
    fail_usage("--model names a built-in network, and this program trains '{}'; leave it out", s.custom.name);
  ArchitecturePtr architecture =
      s.custom.function
          ? custom_architecture(s.custom)
          : create_architecture({s, image_size, classes, recipe.initialization, recipe.defaults.resnet_size});
  refuse_other_families(*architecture, s);
  if (const std::optional<std::string> name = architecture->contradicting_setting(s))
    fail_usage("--model names a {}, which --{} contradicts; leave one out", architecture->describe(), *name);
  architecture->record(s);
  return architecture;
}

void plan_network(Plan& plan, TrainConfig& s, const Recipe& recipe, const Origin& origin) {
  const ImageShape shape = plan.preprocessing.shape();
  const auto classes = static_cast<int>(plan.info.classes.size());
  const bool inherits = origin.kind != Origin::Kind::Scratch && !s.custom.function;
  ArchitecturePtr architecture =
      inherits ? inherited_architecture(s, origin)
               : new_architecture(s, recipe, std::max(shape.height, shape.width), classes);
  if (plan.new_classifier)
    architecture = architecture->with_new_classifier(classes, recipe.initialization.classifier);

  plan.architecture = architecture;
  plan.network = {architecture->function(s),
                  {classes, s.batch_norm_decay.value()},
                  images_type(plan.preprocessing),
                  plan.preprocessing.normalization};
  plan.info.model = program_name(s.custom);
  plan.info.architecture = architecture->to_json();
  plan.info.hub_source = origin.checkpoint.hub_source;
  plan.info.preprocessing = plan.phases.back().evaluation;
  plan.info.inference = inference_graph(plan.network_for(plan.info.preprocessing));
  if (s.custom.function && origin.kind == Origin::Kind::Resumed && !plan.allow_changes)
    require_unchanged_function(plan, origin);

  plan.step.frozen_scopes =
      frozen_scopes(s.freeze.value_or(std::vector<std::string>()), *architecture, plan.info.inference);
  plan.step.classifier_only = s.fine_tune.value();
  plan.fits_classifier_first =
      plan.new_classifier && !plan.step.classifier_only && recipe.fits_classifier_first;
}

}  // namespace resnet
