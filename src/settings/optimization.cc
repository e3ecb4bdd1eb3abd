#include "settings/optimization.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/error.h"
#include "core/shape.h"

namespace resnet {
namespace {

// Keeps a product of epochs and steps that is whole on paper from being rounded to its neighbour.
constexpr double kSlack = 1e-7;
constexpr double kLongestRun = 2e9;
constexpr double kBaseBatch = 256;

template <class T>
void fill(std::optional<T>& setting, const std::optional<T>& fallback) {
  if (!setting) setting = fallback;
}

/// For an optimiser that differs in scale from the recipe's, whose own values would be far off.
double usual_rate(const std::optional<std::string>& optimizer) {
  constexpr double kAdamRate = 1e-3, kMomentumRate = 1e-2;
  if (optimizer == "normalized_muon") return kNormalizedMuonRate;
  return optimizer == "adam" || optimizer == "adamw" || optimizer == "lamb" ? kAdamRate : kMomentumRate;
}

double usual_decay(const std::optional<std::string>& optimizer) {
  // Decay that bypasses the gradient needs about a hundred times the strength.
  constexpr double kDecoupledDecay = 0.05, kDecay = 1e-4;
  if (optimizer == "normalized_muon") return kNormalizedMuonDecay;
  return optimizer == "adamw" || optimizer == "lamb" ? kDecoupledDecay : kDecay;
}

// A short run learns more from many small steps, and a long one runs faster in large ones.
int scaled_batch_size(const TrainConfig& s, const Recipe& recipe, int64_t examples, int replicas) {
  constexpr double kFewestSteps = 1500;
  constexpr int64_t kSmallestBatch = 16, kLargestOnReplica = 128;
  constexpr int64_t kFewestForBatchNorm = 2;
  const double examples_in_run =
      s.train_epochs ? *s.train_epochs * static_cast<double>(examples) : kLongestRun;
  const auto wanted = static_cast<int64_t>(std::min(examples_in_run, kLongestRun) / kFewestSteps);
  const int64_t largest = recipe.largest_micro_batch.value_or(kLargestOnReplica) * replicas;
  const int64_t size = std::min(std::clamp(wanted, kSmallestBatch, largest), examples);
  const auto power_of_two = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(size)));
  const int64_t multiple = int64_t{s.micro_batch_size.value_or(1)} * replicas;
  return static_cast<int>(round_up(std::max(power_of_two, kFewestForBatchNorm * replicas), multiple));
}

// For a recipe with no length of its own: enough for a classifier alone to converge.
int64_t steps_to_converge(double steps_per_epoch) {
  constexpr int64_t kFewestSteps = 2000;
  constexpr double kFewestEpochs = 10;
  return std::max<int64_t>(kFewestSteps, std::llround(kFewestEpochs * steps_per_epoch));
}

void plan_length(TrainConfig& s, const Recipe& recipe, int64_t examples, int replicas, Optimization& plan) {
  if (s.train_epochs && s.train_steps) fail_usage("give --train_epochs or --train_steps, not both");
  if (!s.train_epochs && !s.train_steps) {
    s.train_epochs = recipe.defaults.train_epochs;
    s.train_steps = recipe.defaults.train_steps;
  }
  fill(s.batch_size, recipe.defaults.batch_size);
  if (!s.batch_size) s.batch_size = scaled_batch_size(s, recipe, examples, replicas);
  plan.batch_size = *s.batch_size;
  plan.steps_per_epoch = static_cast<double>(examples) / static_cast<double>(plan.batch_size);
  if (!s.train_epochs && !s.train_steps) s.train_steps = steps_to_converge(plan.steps_per_epoch);
  const double steps = s.train_steps ? static_cast<double>(*s.train_steps)
                                     : std::ceil(s.train_epochs.value() * plan.steps_per_epoch - kSlack);
  if (steps < 1 || steps > kLongestRun) {
    fail_usage("a run takes from 1 to {:.0f} steps, not {:.0f}; change --train_epochs", kLongestRun,
               std::abs(steps));
  }
  plan.total_steps = static_cast<int64_t>(steps);
}

void plan_evaluations(TrainConfig& s, const Recipe& recipe, Optimization& plan) {
  if (s.epochs_between_evals && s.steps_per_eval)
    fail_usage("give --epochs_between_evals or --steps_per_eval, not both");
  if (!s.epochs_between_evals && !s.steps_per_eval) {
    s.epochs_between_evals = recipe.defaults.epochs_between_evals;
    s.steps_per_eval = recipe.defaults.steps_per_eval;
  }
  // Each evaluation saves a checkpoint, which takes longer than many epochs on cached features.
  constexpr double kMostEvaluations = 50, kMostEvaluationsOnFeatures = 5;
  const bool few_suffice = s.early_stopping_patience == 0;
  const double most = few_suffice && s.fine_tune.value() ? kMostEvaluationsOnFeatures : kMostEvaluations;
  const double fewest_steps =
      few_suffice ? recipe.fewest_images_between_evaluations / static_cast<double>(plan.batch_size) : 0;
  const double epochs = static_cast<double>(plan.total_steps) / plan.steps_per_epoch;
  const double usual_epochs = std::ceil(std::max(epochs / most, fewest_steps / plan.steps_per_epoch));
  plan.steps_between_evaluations =
      s.steps_per_eval ? static_cast<double>(*s.steps_per_eval)
                       : std::max(1.0, s.epochs_between_evals.value_or(usual_epochs) * plan.steps_per_epoch);
}

void choose_peak_rate(TrainConfig& s, const Recipe& recipe, int64_t batch_size) {
  const double scale = static_cast<double>(batch_size) / kBaseBatch;
  if (s.learning_rate) return;
  if (s.optimizer == "lars") {
    s.learning_rate = lars_schedule(recipe, batch_size).peak;
  } else if (s.base_learning_rate) {
    s.learning_rate = *s.base_learning_rate * scale;
  } else if (usual_rate(s.optimizer) != usual_rate(recipe.defaults.optimizer)) {
    s.learning_rate = usual_rate(s.optimizer);
  } else {
    s.base_learning_rate = recipe.defaults.base_learning_rate;
    s.learning_rate = recipe.defaults.learning_rate.value_or(s.base_learning_rate.value_or(0) * scale);
  }
}

Schedule plan_schedule(TrainConfig& s, const Recipe& recipe, const Optimization& plan) {
  const bool lars = s.optimizer == "lars";
  fill(s.learning_rate_schedule, lars ? "polynomial" : recipe.defaults.learning_rate_schedule);
  std::vector<double> drops = s.decay_epochs.value_or(std::vector<double>());
  if (!drops.empty() && s.learning_rate_schedule != "steps") {
    fail_usage("--decay_epochs needs --learning_rate_schedule steps");
  }
  choose_peak_rate(s, recipe, plan.batch_size);

  const double warmup =
      s.warmup_epochs.value_or(lars ? plan.stretched(lars_schedule(recipe, plan.batch_size).warmup_epochs,
                                                     LarsSchedule::kNominalEpochs)
                                    : plan.stretched(recipe.warmup_epochs, recipe.nominal_epochs));
  if (drops.empty()) {
    const Recipe& stepped = recipe.decay_epochs.empty() ? recipe_named("tpu") : recipe;
    for (double epoch : stepped.decay_epochs) drops.push_back(plan.stretched(epoch, stepped.nominal_epochs));
  }

  const std::map<std::string, Schedule::Kind> kinds = {
      {"constant", Schedule::Kind::Constant},
      {"linear", Schedule::Kind::Linear},
      {"cosine", Schedule::Kind::Cosine},
      {"steps", Schedule::Kind::Steps},
      {"polynomial", Schedule::Kind::Polynomial},
      {"timm_cosine", Schedule::Kind::TimmCosine},
      {"torchvision_cosine", Schedule::Kind::TorchvisionCosine}};
  Schedule schedule = {kinds.at(s.learning_rate_schedule.value()), s.learning_rate.value(),
                       warmup * plan.steps_per_epoch, plan.total_steps};
  if (schedule.goes_by_epochs() && recipe.nominal_epochs > 1) {
    // A run of another length has the same stairs, each stretched.
    schedule.steps_per_stair = static_cast<double>(plan.total_steps) / recipe.nominal_epochs;
    if (!s.warmup_epochs) schedule.warmup_steps = recipe.warmup_epochs * schedule.steps_per_stair;
  }
  if (recipe.official_rounding) schedule.warmup_steps = std::floor(schedule.warmup_steps + kSlack);
  for (double epoch : drops) {
    const double step = std::min(epoch * plan.steps_per_epoch, kLongestRun);
    schedule.drops.push_back(recipe.official_rounding ? std::llround(std::floor(step + kSlack)) + 1
                                                      : plan.step_at(epoch));
  }
  return schedule;
}

OptimizerOptions plan_optimizer(TrainConfig& s, const Recipe& recipe, int64_t examples) {
  fill(s.optimizer, recipe.defaults.optimizer);
  fill(s.weight_decay_scope, recipe.defaults.weight_decay_scope);
  if (usual_decay(s.optimizer) != usual_decay(recipe.defaults.optimizer))
    fill(s.weight_decay, {usual_decay(s.optimizer)});
  if (s.optimizer == "lamb") fill(s.clip_gradient_norm, {1.0});  // as timm's does within itself
  fill(s.weight_decay, recipe.defaults.weight_decay);
  fill(s.weight_decay, {1 / static_cast<double>(examples)});
  const std::map<std::string, Optimizer> kinds = {
      {"momentum", Optimizer::Momentum}, {"nesterov", Optimizer::Nesterov},
      {"adam", Optimizer::Adam},         {"adamw", Optimizer::AdamW},
      {"lars", Optimizer::Lars},         {"muon", Optimizer::Muon},
      {"lamb", Optimizer::Lamb},         {"normalized_muon", Optimizer::NormalizedMuon}};
  const std::map<std::string, DecayScope> scopes = {{"kernels", DecayScope::Kernels},
                                                    {"kernels_and_biases", DecayScope::KernelsAndBiases},
                                                    {"all", DecayScope::All}};
  return {kinds.at(s.optimizer.value()), s.momentum.value(), s.weight_decay.value(),
          scopes.at(s.weight_decay_scope.value())};
}

std::optional<LossScale> plan_loss_scale(const TrainConfig& s) {
  if (s.loss_scale && s.loss_scale->fixed)
    return LossScale{.initial = *s.loss_scale->fixed, .dynamic = false};
  if (s.loss_scale || s.dtype == DType::F16) return LossScale();
  return std::nullopt;
}

// The statistics that variables start with must have faded, to e^-10 at least, by the end of a short run.
// That is a decay of 1 - 10 / steps, which is rounded down to a whole percent.
double scaled_batch_norm_decay(int64_t total_steps) {
  constexpr double kUsualDecay = 0.9;
  const double percent = std::floor(100 - 1000 / static_cast<double>(total_steps));
  return std::clamp(percent / 100, 0.0, kUsualDecay);
}

}  // namespace

bool Optimization::evaluates_after(int64_t step) const {
  const auto rounds = [&](int64_t steps) {
    return std::floor((static_cast<double>(steps) + kSlack) / steps_between_evaluations);
  };
  return step > 0 && rounds(step) > rounds(step - 1);
}

// As in the TPU program, the landmarks of a long run fall on whole epochs.
double Optimization::stretched(double epoch, double nominal_epochs) const {
  const double epochs = static_cast<double>(total_steps) / steps_per_epoch;
  constexpr double kFewestEpochsOfLongRun = 18;
  const bool whole = nominal_epochs > 1 && epochs >= kFewestEpochsOfLongRun;
  return whole ? std::floor(epoch * std::round(epochs) / nominal_epochs + kSlack)
               : epoch * epochs / nominal_epochs;
}

int64_t Optimization::step_at(double epoch) const {
  return std::llround(std::ceil(std::min(epoch * steps_per_epoch, kLongestRun) - kSlack));
}

Optimization plan_optimization(TrainConfig& settings, const Recipe& recipe, int64_t examples, int replicas) {
  Optimization plan;
  plan_length(settings, recipe, settings.num_train_images.value_or(examples), replicas, plan);
  plan_evaluations(settings, recipe, plan);
  fill(settings.label_smoothing, recipe.defaults.label_smoothing);
  fill(settings.batch_norm_decay, recipe.defaults.batch_norm_decay);
  fill(settings.batch_norm_decay, {scaled_batch_norm_decay(plan.total_steps)});
  fill(settings.batch_norm_statistics, recipe.defaults.batch_norm_statistics);
  fill(settings.layer_decay, recipe.defaults.layer_decay);
  fill(settings.clip_gradient_norm, recipe.defaults.clip_gradient_norm);
  fill(settings.fallback, recipe.defaults.fallback);
  fill(settings.keep_checkpoint_max, recipe.defaults.keep_checkpoint_max);
  fill(settings.dtype, {DType::F32});
  plan.step = {.optimizer = plan_optimizer(settings, recipe, examples),
               .replicas = replicas,
               .holds_statistics = settings.batch_norm_statistics == "held",
               .layer_decay = settings.layer_decay.value_or(1),
               .largest_gradient_norm = settings.clip_gradient_norm.value_or(0),
               .dtype = settings.dtype.value(),
               .loss_scale = plan_loss_scale(settings),
               .total_steps = plan.total_steps};
  // Muon's update has one size for any batch, so its rate should grow as the batch's root, not in proportion.
  constexpr double kBatchOfMuonScale = 128;
  plan.step.optimizer.muon_scale *= std::sqrt(kBatchOfMuonScale / static_cast<double>(plan.batch_size));
  plan.step.optimizer.batch_size = plan.batch_size;
  plan.schedule = plan_schedule(settings, recipe, plan);
  return plan;
}

bool rates_agree(const TrainConfig& s) {
  constexpr double kRounding = 1e-12;
  if (!s.learning_rate || !s.base_learning_rate) return true;
  return s.batch_size &&
         std::abs(*s.base_learning_rate * *s.batch_size / kBaseBatch - *s.learning_rate) < kRounding;
}

}  // namespace resnet
