#include "report/run_report.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/error.h"
#include "core/notice.h"
#include "data/classes.h"
#include "models/family.h"
#include "report/next_steps.h"
#include "runtime/device.h"
#include "runtime/heat_maps.h"
#include "runtime/precision.h"

namespace resnet {
namespace {

/// Of the convolutions and matrix products, for one image.
double multiply_adds(const Graph& graph) {
  double total = 0;
  for (const Node& node : graph.nodes()) {
    if (node.op != Op::Conv2d && node.op != Op::MatMul) continue;
    const Shape &weights = graph.type(node.inputs[1]).shape, &output = graph.type(node.outputs[0]).shape;
    const auto size_of = [](const Shape& shape) {
      return std::abs(
          std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies()));  // kBatch counts as 1
    };
    total += size_of(output) * size_of(weights) / std::abs(static_cast<double>(output.back()));
  }
  return total;
}

/// Heat maps need a second copy of the weights and a pass in float32, and must not cost more than the scores
/// did.
size_t affordable_heat_maps(const CheckpointInfo& model) {
  constexpr double kMostWork =
      25e9;  // about a second, with the gradients: twelve for a ResNet-18, one for a ViT-B
  constexpr double kMostMaps = 12;
  return static_cast<size_t>(std::min(kMostMaps, kMostWork / std::max(multiply_adds(model.inference), 1.0)));
}

// On the processor, since the run's own devices may be shared with other ranks.
std::map<int64_t, std::string> heat_maps_of(const ReportSubject& subject, std::span<const Mistake> mistakes) {
  std::map<int64_t, std::string> pictures;
  if (mistakes.empty()) return pictures;
  try {
    Predictor predictor(subject.model, open_device({.device = "cpu"}), DType::F32);
    for (const Mistake& mistake : mistakes) {
      const int explained = mistake.predicted == Mistake::kNone ? mistake.label : mistake.predicted;
      const Example example = subject.examples.source->read(mistake.example);
      pictures[mistake.example] = make_heat_map(predictor, example, explained, kCloseUpSide).jpeg;
    }
  } catch (const Error& error) {
    notice("The report lacks heat maps: {}.", error.what());
  }
  return pictures;
}

Facts facts_of_model(const CheckpointInfo& model, const Metrics& metrics) {
  const ImageShape input = model.preprocessing.shape();
  Facts facts = {
      {"Model", fmt::format("{}, on {}x{} pixels", describe_model(model), input.height, input.width)},
      {"Step", std::to_string(metrics.step)}};
  for (const auto& [label, name] : {std::pair("Recipe", "recipe"), {"Started from", "pretrained"}}) {
    if (model.settings.contains(name)) facts.emplace_back(label, model.settings.at(name));
  }
  if (!model.hub_source.empty()) facts.emplace_back("Hub source", model.hub_source);
  if (metrics.dtype != DType::F32) facts.emplace_back("Scored in", compute_type_name(metrics.dtype));
  if (!describe(model.readout).empty()) facts.emplace_back("Made with", describe(model.readout));
  if (!model.calibration.is_empty()) facts.emplace_back("Calibration", describe(model.calibration));
  if (trained_on_synthetic_data(model))
    facts.emplace_back("Training data", "synthetic: the scores mean nothing");
  if (metrics.skipped > 0)
    facts.emplace_back("Images that could not be decoded", std::to_string(metrics.skipped));
  if (metrics.leaked > 0)
    facts.emplace_back("Copies of training images left out", std::to_string(metrics.leaked));
  if (metrics.unknown) facts.emplace_back("Images called unknown", std::to_string(*metrics.unknown));
  return facts;
}

}  // namespace

std::string evaluation_report(const ReportSubject& subject, const Metrics& metrics) {
  const Checkpoint& model = subject.model;
  const size_t explained = std::min(metrics.mistakes.size(), affordable_heat_maps(model));
  const std::map<int64_t, std::string> heat_maps =
      heat_maps_of(subject, std::span(metrics.mistakes).first(explained));
  const auto picture = [&](int64_t index) {
    ExamplePicture shown =
        example_picture(subject.examples, index, model.preprocessing.pixel_rules, kCloseUpSide);
    shown.labels = describe_target(subject.examples.targets, index, model.classes);
    if (heat_maps.contains(index)) shown.heat_map = heat_maps.at(index);
    return shown;
  };
  Report report = {.title = subject.title,
                   .facts = facts_of_model(model, metrics),
                   .class_names = model.classes,
                   .metrics = metrics,
                   .curves = subject.curves,
                   .picture = picture,
                   .training_images = subject.training_images,
                   .earlier_page = subject.earlier_page,
                   .next_steps = next_steps(subject, metrics)};
  if (explained < metrics.mistakes.size())
    report.heat_map_command = command_on_model("predict", model) + " --heatmaps maps IMAGE";
  report.metrics.task = model.task;  // even if nothing was scored
  std::ranges::copy(subject.facts, std::back_inserter(report.facts));
  return render_report(report);
}

}  // namespace resnet
