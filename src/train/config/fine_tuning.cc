// The defaults for training all layers. docs/fine-tuning.md has the trials behind each.
#include "train/config/fine_tuning.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "nn/layer_decay.h"

namespace resnet {
namespace {

/// So that a derived setting reads like one that a person chose.
double to_two_digits(double value) {
  const std::string text = fmt::format("{:.2g}", value);
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

double root_mean_square(const Tensor& tensor) {
  double squares = 0;
  for (const double value : tensor.values<float>()) squares += value * value;
  return std::sqrt(squares / static_cast<double>(tensor.size()));
}

/// The median, over the kernels that are not all zero, of their weights' size.
std::optional<double> typical_weight(const Checkpoint& weights) {
  std::vector<double> sizes;
  for (const Variable& variable : weights.inference.variables()) {
    const auto tensor = weights.tensors.find(variable.name);
    if (variable.role != Role::Kernel || tensor == weights.tensors.end()) continue;
    const double size = root_mean_square(tensor->second);
    if (std::isnormal(size)) sizes.push_back(size);
  }
  if (sizes.empty()) return std::nullopt;
  std::ranges::sort(sizes);
  return sizes[sizes.size() / 2];
}

// Adam moves a weight by about the rate, whatever its size, and two published ResNet-18s differ sevenfold in
// that size. So the rate is a share of it. Transformers forget at the share that suits convolutions.
std::optional<double> peak_rate(const Checkpoint& weights) {
  constexpr double kShareForConvolutions = 0.016, kShareForTransformers = 0.003;
  const std::optional<double> size = typical_weight(weights);
  if (!size) return std::nullopt;
  const bool is_transformer = std::ranges::count(weights.inference.nodes(), Op::Attention, &Node::op) > 0;
  return to_two_digits(*size * (is_transformer ? kShareForTransformers : kShareForConvolutions));
}

// The first layers suit any images already. Slowing them lets the last ones take a high rate.
double layer_decay(const Graph& network) {
  constexpr double kFirstLayersShareOfRate = 0.075;
  // As in ResNet-18. With fewer layers, as a custom model may have, most of the body would barely learn.
  constexpr int kFewestStepsDown = 9;
  const int steps_down = std::max(layer_count(network) - 1, kFewestStepsDown);
  return to_two_digits(std::pow(kFirstLayersShareOfRate, 1.0 / steps_down));
}

// Five epochs of a few dozen images are too few steps.
double epochs_for(int64_t examples) {
  constexpr double kUsualEpochs = 5, kMostEpochs = 10, kFewestImagesInRun = 600;
  return std::clamp(std::ceil(kFewestImagesInRun / static_cast<double>(examples)), kUsualEpochs, kMostEpochs);
}

// Scoring and saving should add at most a fifth to the time. Costs are counted in training images.
double images_between_evaluations(int64_t validation_examples) {
  constexpr double kCostOfScoringOne = 1.0 / 3, kCostOfSaving = 100, kShareOfTime = 0.2;
  return (kCostOfScoringOne * static_cast<double>(validation_examples) + kCostOfSaving) / kShareOfTime;
}

void adapt(Recipe& recipe, const Checkpoint& weights, const Dataset& data) {
  TrainConfig& defaults = recipe.defaults;
  // The classifier was fitted under these statistics, and a small batch's own would undo that at once.
  defaults.batch_norm_statistics = "held";
  // Nothing then normalises the activations, so one large gradient could throw Adam off.
  defaults.clip_gradient_norm = 1;
  if (const std::optional<double> rate = peak_rate(weights)) defaults.learning_rate = rate;
  defaults.layer_decay = layer_decay(weights.inference);
  defaults.train_epochs = epochs_for(data.train.size());
  // A short run gains more from views like evaluation's than from variety.
  defaults.min_crop_scale = 0.6;
  defaults.fallback = true;
  recipe.fewest_images_between_evaluations = images_between_evaluations(data.validation.size());
}

}  // namespace

Recipe recipe_for(const TrainConfig& settings, const Origin& origin, const Dataset& data) {
  const bool classifier_only = settings.fine_tune.value_or(false);
  Recipe recipe = recipe_named(settings.recipe.value(), classifier_only);
  if (recipe.adapts_to_weights) adapt(recipe, origin.checkpoint, data);
  return recipe;
}

}  // namespace resnet
