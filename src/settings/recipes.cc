#include "settings/recipes.h"

#include "core/error.h"
#include "nn/optimizer.h"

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
          .prefers_muon = true,
          .prefers_adamw_without_batch_norm = true,
          .ends_with_test = true};
}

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
          .ends_with_test = true,
          .needs_pretrained = true,
          .adapts_to_weights = true,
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
          .ends_with_test = true,
          .needs_pretrained = true,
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
                       .dtype = DType::F32,
                       .steps_per_eval = 1251,
                       .keep_checkpoint_max = kCheckpointsOfOriginals},
          .input_style = InputStyle::Tpu,
          .nominal_epochs = 90,
          .warmup_epochs = 5,
          .decay_epochs = {30, 60, 80},
          .largest_micro_batch = 128,
          .lars_table = LarsTable::Tpu,
          .with_fast_lr = "dawnbench",
          .trains_on_everything = true,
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
  recipe.scores_every_checkpoint = true;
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
                       .dtype = DType::F32,
                       .epochs_between_evals = 1,
                       .keep_checkpoint_max = kCheckpointsOfOriginals},
          .input_style = InputStyle::Official,
          .nominal_epochs = 90,
          .warmup_epochs = classifier_only ? 0.0 : 5.0,
          .decay_epochs = {30, 60, 80, 90},
          .official_rounding = true,
          .trains_on_everything = true};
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
                       .dtype = DType::F32,
                       .epochs_between_evals = 10,
                       .keep_checkpoint_max = kCheckpointsOfOriginals},
          .input_style = InputStyle::Cifar10,
          .nominal_epochs = 182,
          .decay_epochs = {91, 136, 182},
          .official_rounding = true,
          .trains_on_everything = true};
}

// Keller Jordan's airbench (2024) with Muon, at half its batch and with a start on smaller images.
Recipe speedrun_recipe() {
  constexpr double kEpochs = 8.4;
  return {.name = "speedrun",
          .defaults = {.model = "speedrun",
                       .train_epochs = kEpochs,
                       .batch_size = 1000,
                       .optimizer = "normalized_muon",
                       .momentum = 0.85,
                       .weight_decay_scope = "all",
                       .weight_decay = kNormalizedMuonDecay,
                       .label_smoothing = 0.2,
                       .batch_norm_decay = 0.6,
                       .learning_rate_schedule = "linear",
                       .learning_rate = 0.17,
                       .epochs_between_evals = kEpochs,
                       .tta = true},
          .input_style = InputStyle::Speedrun,
          .nominal_epochs = kEpochs,
          .size_scales = {0.75, 1},
          .size_epochs = {3.5},
          .evaluates_at_full_size = true,
          .largest_micro_batch = 250,
          .trains_on_everything = true};
}

// That of ResNet50_Weights.IMAGENET1K_V2.
Recipe torchvision_v2_recipe() {
  return {.name = "torchvision_v2",
          .defaults = {.min_crop_scale = 0.08,
                       .resnet_size = 50,
                       .train_epochs = 600,
                       .batch_size = 1024,
                       .optimizer = "momentum",
                       .weight_decay_scope = "kernels_and_biases",
                       .weight_decay = 2e-5,
                       .label_smoothing = 0.1,
                       .batch_norm_decay = 0.9,
                       .learning_rate_schedule = "torchvision_cosine",
                       .base_learning_rate = 0.125,
                       // Its average takes 1 - 0.99998 times 1,024 / 600 of the weights for each step.
                       .ema_decay = 0.999966,
                       .mixup_alpha = 0.2,
                       .cutmix_alpha = 1,
                       .trivial_augment = true,
                       .random_erasing = 0.1,
                       .repeated_augmentation = 4},
          .input_style = InputStyle::Torchvision,
          .nominal_epochs = 600,
          .warmup_epochs = 5,
          .size_scales = {176.0 / 224},
          .evaluates_at_full_size = true,
          .largest_micro_batch = 128,
          .initialization = {.kernels = KernelInit::He}};
}

// "ResNet strikes back" (Wightman et al. 2021), table 2. A1 and A3 differ from it in a few places.
Recipe timm_a2_recipe() {
  return {.name = "timm_a2",
          .defaults = {.min_crop_scale = 0.08,
                       .resnet_size = 50,
                       .train_epochs = 300,
                       .batch_size = 2048,
                       .optimizer = "lamb",
                       .weight_decay_scope = "kernels",
                       .weight_decay = 0.02,
                       .label_smoothing = 0,
                       .batch_norm_decay = 0.9,
                       .learning_rate_schedule = "timm_cosine",
                       .learning_rate = 5e-3,
                       .mixup_alpha = 0.1,
                       .cutmix_alpha = 1,
                       .stochastic_depth = 0.05,
                       .rand_augment = 7,
                       .repeated_augmentation = 3,
                       .bce_loss = true,
                       .bce_target_threshold = 0.2},
          .input_style = InputStyle::Timm,
          .nominal_epochs = 300,
          .warmup_epochs = 5,
          .initialization = {.kernels = KernelInit::He, .zero_gamma = true}};
}

Recipe timm_a1_recipe() {
  Recipe recipe = timm_a2_recipe();
  recipe.name = "timm_a1";
  recipe.defaults.train_epochs = recipe.nominal_epochs = 600;
  recipe.defaults.weight_decay = 0.01;
  recipe.defaults.label_smoothing = 0.1;
  recipe.defaults.bce_target_threshold.reset();  // it would undo the smoothing
  recipe.defaults.mixup_alpha = 0.2;
  return recipe;
}

Recipe timm_a3_recipe() {
  Recipe recipe = timm_a2_recipe();
  recipe.name = "timm_a3";
  recipe.defaults.train_epochs = recipe.nominal_epochs = 100;
  recipe.defaults.learning_rate = 8e-3;
  recipe.defaults.rand_augment = 6;
  recipe.defaults.stochastic_depth.reset();
  recipe.defaults.repeated_augmentation.reset();
  recipe.size_scales = {160.0 / 224};
  recipe.evaluates_at_full_size = true;
  return recipe;
}

std::vector<Recipe> all_recipes(bool classifier_only) {
  return {fast_recipe(),     classifier_only ? classifier_recipe() : finetune_recipe(),
          tpu_recipe(),      official_recipe(classifier_only),
          cifar10_recipe(),  dawnbench_recipe(),
          speedrun_recipe(), torchvision_v2_recipe(),
          timm_a1_recipe(),  timm_a2_recipe(),
          timm_a3_recipe()};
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

void take_methods(TrainConfig& settings, const Recipe& recipe) {
  const auto take = [&](auto field) {
    if (!(settings.*field)) settings.*field = recipe.defaults.*field;
  };
  if (!settings.pretrained && !settings.custom.function) take(&TrainConfig::model);
  take(&TrainConfig::momentum);
  // None of the rest can act on features that are computed once.
  if (settings.fine_tune.value_or(false)) return;
  take(&TrainConfig::ema_decay);
  take(&TrainConfig::mixup_alpha);
  take(&TrainConfig::cutmix_alpha);
  if (!settings.custom.function) take(&TrainConfig::stochastic_depth);
  take(&TrainConfig::trivial_augment);
  take(&TrainConfig::rand_augment);
  take(&TrainConfig::random_erasing);
  take(&TrainConfig::repeated_augmentation);
  if (!settings.custom.loss) take(&TrainConfig::bce_loss);
  if (settings.bce_loss == true) take(&TrainConfig::bce_target_threshold);
  take(&TrainConfig::tta);
}

LarsSchedule lars_schedule(const Recipe& recipe, int64_t batch_size) {
  // The TPU program has no entry below 16,384, so the official one's stand in.
  if (batch_size < 8192) return {5, 5};
  if (batch_size < 16384) return {10, 5};
  if (recipe.lars_table == LarsTable::Official)
    return batch_size < 32768 ? LarsSchedule{25, 5} : LarsSchedule{32, 14};
  switch (batch_size) {
    case 16384: return {25, 5};
    case 32768: return {34, 12};
    case 65536: return {35, 34};
    default: return {41, 16};
  }
}

}  // namespace resnet
