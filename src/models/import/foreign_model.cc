#include "models/import/foreign_model.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "core/dtype.h"
#include "core/error.h"
#include "core/notice.h"
#include "core/shape.h"
#include "io/text.h"
#include "models/import/torch_layout.h"
#include "nn/network.h"
#include "resnet/config.h"

namespace resnet {
namespace {

/// Empty if its outputs are classes, or it has none.
std::string why_no_classes(const ForeignModel& model) {
  // A softmax of one logit is always 1, and nothing tells whether a sigmoid or a plain number was meant.
  if (model.why_no_classes.empty() && model.map.classes == 1 && model.task == kDefaultTask) {
    return R"(it has one output, which may be a logit or a plain number (a logit needs "problem_type": )"
           R"("multi_label_classification" in a config.json beside it))";
  }
  return model.why_no_classes;
}

/// Classes match by name, so each needs its own: ImageNet has two called "crane".
std::vector<std::string> distinct_class_names(const ForeignModel& model) {
  const int count = model.map.classes;
  if (count == 0) return {};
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

bool needs_turning(const ForeignModel& model, const Variable& variable) {
  return model.has_torch_layout && variable.role == Role::Kernel;
}

Shape squeezed(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

/// That of the tensors joined along their first axis. Nothing unless they have one shape.
std::optional<Shape> joined_shape(const ForeignModel& model, const std::vector<std::string>& names) {
  Shape joined = model.shapes.at(names.at(0));
  for (const std::string& name : std::span(names).subspan(1)) {
    const Shape& shape = model.shapes.at(name);
    if (shape.empty() || shape != model.shapes.at(names[0])) return std::nullopt;
    joined[0] += shape[0];
  }
  return joined;
}

void require_fit(const ForeignModel& model, const Variable& variable, const std::vector<std::string>& names,
                 const std::string& nearest) {
  const bool turned = needs_turning(model, variable);
  const Shape& wanted = variable.type.shape;
  const std::optional<Shape> stored = joined_shape(model, names);
  if (stored && squeezed(turned ? from_torch_kernel_shape(*stored) : *stored) == squeezed(wanted)) return;
  refuse_variant(model.path,
                 fmt::format("{} with '{}' of {} in place of {}", nearest, fmt::join(names, "', '"),
                             stored ? "shape " + to_string(*stored) : "unequal shapes",
                             to_string(turned ? to_torch_kernel_shape(wanted) : wanted)));
}

/// The foreign names of each variable, by ours.
std::map<std::string, std::vector<std::string>> match_variables(const ForeignModel& model, const Graph& graph,
                                                                const std::string& nearest) {
  std::map<std::string, std::vector<std::string>> matches;
  std::map<std::string, Shape> unmatched = model.shapes;
  for (const Variable& variable : graph.variables()) {
    const std::vector<std::string> names = model.map.names_for(variable);
    for (const std::string& name : names) {
      if (unmatched.erase(name) == 0)
        refuse_variant(model.path, fmt::format("{} without '{}'", nearest, name));
    }
    require_fit(model, variable, names, nearest);
    matches[variable.name] = names;
  }
  for (const std::string& name : model.map.ignored) unmatched.erase(name);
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

Tensor read_joined(const ForeignModel& model, const std::vector<std::string>& names) {
  if (names.size() == 1) return read_weights(model, names[0]);
  Tensor joined(DType::F32, joined_shape(model, names).value());
  auto next = joined.values<float>().begin();
  for (const std::string& name : names) {
    const Tensor part = read_weights(model, name);
    next = std::ranges::copy(part.values<float>(), next).out;
  }
  return joined;
}

}  // namespace

TensorMap read_variables(const ForeignModel& model, const Graph& graph, const std::string& network) {
  const auto matches = match_variables(model, graph, network);
  TensorMap tensors;
  for (const Variable& variable : graph.variables()) {
    Tensor tensor = read_joined(model, matches.at(variable.name));
    if (needs_turning(model, variable)) tensor = from_torch_kernel(tensor);
    tensors[variable.name] = tensor.reshaped(variable.type.shape);
  }
  return tensors;
}

Checkpoint to_checkpoint(const ForeignModel& model) {
  Checkpoint checkpoint;
  checkpoint.path = model.path;
  checkpoint.step = model.step;
  checkpoint.inference = foreign_graph(model);
  checkpoint.architecture = model.map.architecture->to_json();
  checkpoint.preprocessing = model.preprocessing;
  checkpoint.tensors = read_variables(model, checkpoint.inference, model.map.architecture->describe());
  checkpoint.why_no_classes = why_no_classes(model);
  if (checkpoint.why_no_classes.empty()) {
    checkpoint.classes = distinct_class_names(model);
    checkpoint.task = model.task;
  } else {
    notice("{}: only its features are used, since {}", model.path, checkpoint.why_no_classes);
  }
  return checkpoint;
}

int64_t torch_input_channels(const ForeignModel& model) {
  const Graph graph = foreign_graph(model);
  const auto first = std::ranges::find(graph.variables(), Role::Kernel, &Variable::role);
  if (first == graph.variables().end()) return 0;
  const auto stored = model.shapes.find(model.map.names_for(*first).at(0));
  return stored != model.shapes.end() && stored->second.size() > 1 ? stored->second[1] : 0;
}

void refuse_variant(const std::string& path, const std::string& variant) {
  fail(
      "{}: {} is not implemented; use a network that the manual lists, such as facebook/dinov2-small or "
      "timm/resnet50.a1_in1k",
      path, variant);
}

}  // namespace resnet
