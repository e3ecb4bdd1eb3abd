#include "train/report/run_report.h"

#include <algorithm>

#include "core/error.h"
#include "core/notice.h"
#include "data/classes.h"
#include "image/transforms/view.h"
#include "models/family.h"
#include "runtime/device.h"
#include "runtime/heat_maps.h"
#include "runtime/precision.h"

namespace resnet {
namespace {

// On the processor, since the run's own devices may be shared with other ranks.
std::map<int64_t, std::string> heat_maps_of(const ReportSubject& subject, std::span<const Mistake> mistakes) {
  constexpr size_t kMostExplained = 12;
  std::map<int64_t, std::string> pictures;
  if (mistakes.empty()) return pictures;
  try {
    Predictor predictor(subject.with_weights(), open_device({.device = "cpu"}), DType::F32);
    for (const Mistake& mistake : mistakes.first(std::min(mistakes.size(), kMostExplained))) {
      const int explained = mistake.predicted == Mistake::kNone ? mistake.label : mistake.predicted;
      const Example example = subject.examples.source->read(mistake.example);
      pictures[mistake.example] = make_heat_map(predictor, example, explained, kThumbnailSide).jpeg;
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
  if (metrics.dtype != DType::F32) facts.emplace_back("Scored in", compute_type_name(metrics.dtype));
  if (!model.calibration.is_empty()) facts.emplace_back("Calibration", describe(model.calibration));
  if (trained_on_synthetic_data(model))
    facts.emplace_back("Training data", "synthetic: the scores mean nothing");
  if (metrics.skipped > 0)
    facts.emplace_back("Images that could not be decoded", std::to_string(metrics.skipped));
  if (metrics.unknown) facts.emplace_back("Images called unknown", std::to_string(*metrics.unknown));
  return facts;
}

Image image_in(const Tensor& batch, int64_t row, const ImageShape& shape) {
  Image image(shape);
  for (int64_t i = 0; i < shape.values(); ++i)
    image.row(0)[i] = static_cast<uint8_t>(std::clamp(batch.at(row * shape.values() + i), 0.0, 255.0));
  return image;
}

}  // namespace

std::string evaluation_report(const ReportSubject& subject, const Metrics& metrics) {
  const CheckpointInfo& model = subject.model;
  const std::map<int64_t, std::string> heat_maps = heat_maps_of(subject, metrics.mistakes);
  const auto picture = [&](int64_t index) {
    ExamplePicture shown = example_picture(subject.examples, index, model.preprocessing.pixel_rules);
    shown.labels = join_classes(subject.examples.classes_of(index), model.classes);
    if (heat_maps.contains(index)) shown.heat_map = heat_maps.at(index);
    return shown;
  };
  Report report = {.title = subject.title,
                   .facts = facts_of_model(model, metrics),
                   .class_names = model.classes,
                   .metrics = metrics,
                   .curves = subject.curves,
                   .picture = picture,
                   .split = subject.split,
                   .training_images = subject.training_images};
  std::ranges::copy(subject.facts, std::back_inserter(report.facts));
  return render_report(report);
}

std::vector<ExamplePicture> training_pictures(const Plan& plan) {
  constexpr int kShown = 12, kQuality = 85;
  DataSplit split = plan.dataset.train;
  split.remote_bytes = 0;  // so that nothing is read ahead
  TrainingOrder order = plan.order;
  order.position = 0;
  order.mixing.run = kShown;
  const Phase& phase = plan.phases.back();
  // The classifier alone learns from evaluation's view.
  if (plan.step.classifier_only) order = {.seed = order.seed};
  const Preprocessing& preprocessing = plan.step.classifier_only ? phase.evaluation : phase.training;

  std::vector<ExamplePicture> pictures;
  try {
    const Batch batch = Loader(split, {preprocessing, kShown, plan.loader_threads}, order).next().value();
    for (int row = 0; row < kShown; ++row) {
      const int64_t index = batch.indices[row];
      const Image image = shrunk(image_in(batch.images, row, preprocessing.shape()), kThumbnailSide);
      pictures.push_back({split.name(index), encode_jpeg(image, kQuality),
                          join_classes(split.classes_of(index), plan.info.classes)});
    }
  } catch (const Error& error) {
    notice("The report lacks training images: {}.", error.what());
  }
  return pictures;
}

}  // namespace resnet
