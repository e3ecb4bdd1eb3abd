#include "train/config/recipes.h"

#include "core/error.h"

namespace resnet {
namespace {

constexpr int kCheckpointsOfOriginals = 5;

Recipe fast_recipe() {
  return {.name = "fast",
          .defaults = {.train_epochs = 20,
                       .optimizer = "nesterov",
                       .weight_decay_scope = "kernels",
                       .weight_decay = 5e-4,
                       .label_smoothing = 0.1,
                       .learning_rate_schedule = "linear",
                       .base_learning_rate = 0.4},
          .warmup_epochs = 0.2,
          .prefers_muon = true};
}

// As runs of earlier releases follow it. For a new run, fine_tuning.cc suits it to the weights and the data.
Recipe finetune_recipe() {
  return {.name = "finetune",
          .defaults = {.train_epochs = 5,
                       .optimizer = "adamw",
                       .weight_decay_scope = "kernels",
                       .weight_decay = 0.05,
                       .label_smoothing = 0.1,
                       .learning_rate_schedule = "linear",
                       .learning_rate = 5e-4},
          .warmup_epochs = 0.1,
          .largest_micro_batch = 32,
          .fits_classifier_first = true,
          .initialization = {.classifier = ClassifierInit::SmallNormal}};
}

// Logistic regression. Adam reaches its optimum whatever the scale of the features.
Recipe classifier_recipe() {
  return {.name = "finetune",
          .defaults = {.batch_size = 128,
                       .optimizer = "adam",
                       .weight_decay_scope = "kernels",
                       .label_smoothing = 0,
                       .learning_rate_schedule = "linear",
                       .learning_rate = 0.01},
          .warmup_epochs = 0.02,
          .initialization = {.classifier = ClassifierInit::SmallNormal}};
}

Recipe tpu_recipe() {
  return {.name = "tpu",
          .defaults = {.resnet_size = 50,
                       .train_steps = 112590,
                       .batch_size = 1024,
                       .optimizer = "nesterov",
                       .weight_decay_scope = "kernels_and_biases",
                       .weight_decay = 1e-4,
                       .label_smoothing = 0,
                       .batch_norm_decay = 0.9,
                       .learning_rate_schedule = "steps",
                       .base_learning_rate = 0.1,
                       .steps_per_eval = 1251,
                       .keep_checkpoint_max = kCheckpointsOfOriginals},
          .nominal_epochs = 90,
          .warmup_epochs = 5,
          .decay_epochs = {30, 60, 80},
          .largest_micro_batch = 128,
          .initialization = {.classifier = ClassifierInit::SmallNormal, .zero_gamma = true}};
}

// The TPU program's entry, with --use_fast_lr.
Recipe dawnbench_recipe() {
  Recipe recipe = tpu_recipe();
  recipe.name = "dawnbench";
  recipe.defaults.train_steps.reset();
  recipe.defaults.steps_per_eval.reset();
  recipe.defaults.train_epochs = recipe.nominal_epochs = 50;
  recipe.defaults.epochs_between_evals = 1;
  recipe.warmup_epochs = 4;
  recipe.decay_epochs = {21, 35, 43};
  recipe.size_scales = {128.0 / 224, 1, 288.0 / 224};
  recipe.size_epochs = {18, 41};
  return recipe;
}

Recipe official_recipe(bool classifier_only) {
  return {.name = "official",
          .defaults = {.resnet_size = 50,
                       .train_epochs = 90,
                       .batch_size = 32,
                       .optimizer = "momentum",
                       .weight_decay_scope = "kernels_and_biases",
                       .weight_decay = 1e-4,
                       .label_smoothing = 0,
                       .batch_norm_decay = 0.997,
                       .learning_rate_schedule = "steps",
                       .base_learning_rate = classifier_only ? 0.1 : 0.128,
                       .epochs_between_evals = 1,
                       .keep_checkpoint_max = kCheckpointsOfOriginals},
          .nominal_epochs = 90,
          .warmup_epochs = classifier_only ? 0.0 : 5.0,
          .decay_epochs = {30, 60, 80, 90},
          .official_rounding = true};
}

Recipe cifar10_recipe() {
  return {.name = "cifar10",
          .defaults = {.resnet_size = 56,
                       .train_epochs = 182,
                       .batch_size = 128,
                       .optimizer = "momentum",
                       .weight_decay_scope = "all",
                       .weight_decay = 2e-4,
                       .label_smoothing = 0,
                       .batch_norm_decay = 0.997,
                       .learning_rate_schedule = "steps",
                       .base_learning_rate = 0.2,
                       .epochs_between_evals = 10,
                       .keep_checkpoint_max = kCheckpointsOfOriginals},
          .nominal_epochs = 182,
          .decay_epochs = {91, 136, 182},
          .official_rounding = true};
}

std::vector<Recipe> all_recipes(bool classifier_only) {
  return {fast_recipe(),    classifier_only ? classifier_recipe() : finetune_recipe(),
          tpu_recipe(),     official_recipe(classifier_only),
          cifar10_recipe(), dawnbench_recipe()};
}

}  // namespace

std::vector<std::string> recipe_names() {
  std::vector<std::string> names;
  for (const Recipe& recipe : all_recipes(false)) names.push_back(recipe.name);
  return names;
}

Recipe recipe_named(std::string_view name, bool classifier_only) {
  for (const Recipe& recipe : all_recipes(classifier_only)) {
    if (recipe.name == name) return recipe;
  }
  fail_usage("there is no recipe '{}'; see --help", name);
}

LarsSchedule lars_schedule(const Recipe& recipe, int64_t batch_size) {
  // The TPU program has no entry below 16,384, so the official one's stand in.
  if (batch_size < 8192) return {5, 5};
  if (batch_size < 16384) return {10, 5};
  if (recipe.name != "tpu" && recipe.name != "dawnbench")
    return batch_size < 32768 ? LarsSchedule{25, 5} : LarsSchedule{32, 14};
  switch (batch_size) {
    case 16384: return {25, 5};
    case 32768: return {34, 12};
    case 65536: return {35, 34};
    default: return {41, 16};
  }
}

}  // namespace resnet
