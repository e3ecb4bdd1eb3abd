#include "models/import/foreign_model.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/dtype.h"
#include "core/error.h"
#include "core/shape.h"
#include "io/text.h"
#include "nn/network.h"

namespace resnet {
namespace {

/// Classes match by name, so each needs its own: ImageNet has two called "crane".
std::vector<std::string> distinct_class_names(const ForeignModel& model) {
  const int count = model.map.classes;
  if (!model.classes.empty() && std::ssize(model.classes) != count) {
    fail("{}: has {} classes, but its config.json names {}; use the config that came with these weights",
         model.path, count, model.classes.size());
  }
  std::vector<std::string> names;
  std::set<std::string> taken;
  for (int index = 0; index < count; ++index) {
    std::string name = model.classes.empty() ? std::to_string(index) : normalize_name(model.classes[index]);
    while (!taken.insert(name).second) name += fmt::format(" ({})", index);
    names.push_back(std::move(name));
  }
  return names;
}

Graph foreign_graph(const ForeignModel& model) {
  const ImageShape shape = model.preprocessing.shape();
  try {
    return inference_graph(
        {.function = model.map.architecture->function({}),
         .context = {.classes = model.map.classes},
         .images = {model.preprocessing.dtype(), {kBatch, shape.height, shape.width, shape.channels}},
         .normalization = model.preprocessing.normalization});
  } catch (const Error& error) {
    fail("{}: {}", model.path, error.what());
  }
}

/// The foreign name of each variable, by ours.
std::map<std::string, std::string> match_variables(const ForeignModel& model, const Graph& graph) {
  const std::string nearest = model.map.architecture->describe();
  std::map<std::string, std::string> matches;
  std::map<std::string, Shape> unmatched = model.shapes;
  for (const Variable& variable : graph.variables()) {
    const std::string name = model.map.name_for(variable);
    const auto found = unmatched.find(name);
    if (found == unmatched.end()) refuse_variant(model.path, fmt::format("{} without '{}'", nearest, name));
    if (found->second != variable.type.shape) {
      refuse_variant(model.path, fmt::format("{} with '{}' of shape {} in place of {}", nearest, name,
                                             to_string(found->second), to_string(variable.type.shape)));
    }
    unmatched.erase(found);
    matches[variable.name] = name;
  }
  if (!unmatched.empty()) {
    refuse_variant(model.path, fmt::format("{} with an extra '{}'", nearest, unmatched.begin()->first));
  }
  return matches;
}

Tensor read_weights(const ForeignModel& model, const std::string& name) {
  const Tensor stored = model.read(name);
  if (!is_float(stored.dtype())) {
    refuse_variant(model.path,
                   fmt::format("a quantised network ('{}' is {})", name, name_of(stored.dtype())));
  }
  Tensor tensor = converted(stored, DType::F32);
  if (!std::ranges::all_of(tensor.values<float>(), [](float value) { return std::isfinite(value); })) {
    fail("{}: '{}' holds NaN or infinity; use weights from before that run diverged", model.path, name);
  }
  return tensor;
}

}  // namespace

Checkpoint to_checkpoint(const ForeignModel& model) {
  Checkpoint checkpoint;
  checkpoint.path = model.path;
  checkpoint.step = model.step;
  checkpoint.inference = foreign_graph(model);
  checkpoint.architecture = model.map.architecture->to_json();
  checkpoint.preprocessing = model.preprocessing;
  for (const auto& [ours, theirs] : match_variables(model, checkpoint.inference)) {
    checkpoint.tensors[ours] = read_weights(model, theirs);
  }
  checkpoint.classes = distinct_class_names(model);
  return checkpoint;
}

void refuse_variant(const std::string& path, const std::string& variant) {
  fail(
      "{}: {} is not implemented; use a plain ResNet, such as timm/resnet18.a1_in1k or timm/resnet50.a1_in1k",
      path, variant);
}

}  // namespace resnet
