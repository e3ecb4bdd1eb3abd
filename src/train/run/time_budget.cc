#include "train/run/time_budget.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/notice.h"
#include "nn/body.h"
#include "settings/table.h"
#include "train/config/fine_tuning.h"
#include "train/finetune/classifier_fit.h"
#include "train/loop/phase_programs.h"
#include "train/run/device_check.h"

namespace resnet {
namespace {

// In seconds, and averaged over the phases.
struct Pace {
  double step = 0, evaluation = 0;
  double scored_image = 0;
  double start = 0;
};

BatchSource made_up_activations(const PhasePrograms& programs, const Plan& plan) {
  const int64_t rows = programs.rank_batch_size();
  const int64_t width = feature_width(frozen_part(plan.network, plan.step));
  return [batch = Batch{Tensor(DType::F32, {rows, width}), std::vector<int64_t>(rows)}] { return batch; };
}

double time_steps(PhasePrograms& programs, const Plan& plan, Group& group, double seconds) {
  const BatchSource batches =
      plan.step.from_activations ? made_up_activations(programs, plan) : programs.training_batches(0);
  const auto take = [&](int64_t steps) {
    const Clock::time_point began = Clock::now();
    PendingOutputs last;
    for (int64_t i = 0; i < steps; ++i)
      last = programs.step().start(plan.with_targets(batches().value(), plan.dataset.train),
                                   /*learning_rate=*/0, /*seed=*/0, i);
    last();
    return group.from_leader(seconds_since(began));
  };
  take(1);  // allocates, and lets the loader get ahead
  for (int64_t steps = 1;; steps *= 2) {
    if (const double taken = take(steps); taken > seconds / 2) return taken / static_cast<double>(steps);
  }
}

double time_scored_image(PhasePrograms& programs, const Plan& plan, Group& group) {
  if (programs.scorer() == nullptr) return 0;
  DataSplit sample = plan.dataset.validation;
  const Monitor unseen;
  double seconds = 0;
  for (const int batches : {1, 4}) {
    const Targets& all = plan.dataset.validation.targets;
    const int64_t count = std::min(all.size(), batches * programs.scorer()->batch_size() * group.size());
    sample.targets = Targets(all.kind());
    for (int64_t index = 0; index < count; ++index) sample.targets.add_copy(all, index);
    const Clock::time_point began = Clock::now();
    programs.scorer()->run(programs.validation_batches(sample), [](auto&&...) {}, "", sample.size(), unseen);
    seconds = seconds_since(began);
  }
  return group.from_leader(seconds / static_cast<double>(sample.size()));
}

Pace measure_pace(const Plan& plan, Backend& backend, double seconds) {
  constexpr double kShortestSave = 0.02, kBytesSavedPerSecond = 100e6;
  constexpr double kBytesSavedPerParameter = 8;  // with one slot of the optimiser
  constexpr double kLongestCachedStart = 5;
  Pace pace;
  for (size_t i = 0; i < plan.phases.size(); ++i) {
    const int64_t end = i + 1 < plan.phases.size() ? plan.phases[i + 1].first_step : plan.total_steps;
    const double share =
        static_cast<double>(end - plan.phases[i].first_step) / static_cast<double>(plan.total_steps);
    const Clock::time_point began = Clock::now();
    PhasePrograms programs(plan, plan.phases[i], backend);
    initialize_variables(backend, programs.variables(), 0);
    const double start = backend.group().from_leader(seconds_since(began));
    pace.start += backend.group().size() > 1 ? start : std::min(start, kLongestCachedStart);
    pace.step += share * time_steps(programs, plan, backend.group(), seconds * share);
    pace.scored_image += share * time_scored_image(programs, plan, backend.group());
  }
  const auto parameters = static_cast<double>(parameter_count(plan.info.inference));
  const double save = kShortestSave + kBytesSavedPerParameter * parameters / kBytesSavedPerSecond;
  pace.evaluation = save + pace.scored_image * static_cast<double>(plan.dataset.validation.size());
  return pace;
}

// The most steps that, with their evaluations, take no more than `seconds`.
int64_t steps_within(double seconds, const Pace& pace, TrainConfig given, const Plan& plan,
                     const Origin& origin) {
  constexpr int64_t kLargestIncrement = 1 << 29;
  given.recipe = plan.recipe;
  const Recipe recipe = recipe_for(given, origin, plan.dataset);
  given.batch_size = static_cast<int>(plan.batch_size);
  settings_of(given).fill_defaults();
  const auto cost = [&](int64_t steps) {
    TrainConfig trial = given;
    trial.train_steps = steps;
    const double period = plan_optimization(trial, recipe, plan.dataset.train.size(), plan.step.replicas)
                              .steps_between_evaluations;
    const double evaluations = given.mode == "train" ? 1 : std::ceil(static_cast<double>(steps) / period);
    const double at_start = plan.falls_back ? 1 : 0;
    return static_cast<double>(steps) * pace.step + (at_start + evaluations) * pace.evaluation;
  };
  int64_t fits = 0;
  for (int64_t more = kLargestIncrement; more > 0; more /= 2) {
    if (cost(fits + more) <= seconds) fits += more;
  }
  return fits;
}

// A new classifier is first fitted to the features of a sample, and activations are stored first.
double seconds_before_steps(const Plan& plan, const Pace& pace) {
  constexpr double kSecondsOfFitting = 2;
  constexpr double kForwardShareOfStep = 1.0 / 3;
  const bool stores = plan.step.from_activations;
  const double forward =
      stores ? pace.scored_image : kForwardShareOfStep * pace.step / static_cast<double>(plan.batch_size);
  const double storing = stores ? forward * static_cast<double>(plan.dataset.train.size()) : 0;
  if (!plan.new_classifier) return storing;
  return storing + kSecondsOfFitting + forward * static_cast<double>(classifier_sample_size(plan));
}

}  // namespace

void fit_time_budget(TrainRequest& request, const Dataset& dataset, const Origin& origin, Backend& backend,
                     Clock::time_point began) {
  constexpr double kUsableShare = 0.95;
  constexpr double kShareForTiming = 0.04, kLongestTiming = 20;
  TrainConfig& config = request.config;
  const double budget = config.time_budget.value().count();
  const std::string budget_text = settings_of(config)["time_budget"].text().value_or("");
  if (config.fine_tune.value_or(false))
    fail_usage("--time_budget cannot shorten --fine_tune, which spends its time on features; leave one out");
  notice("Timing a few steps, to fit the run into {}.", budget_text);
  Plan plan = resolve(request, dataset, origin, facts_of(backend));
  check_device(plan, config, backend);  // here, so that the budget pays for it
  config.skip_device_check = true;
  while (!config.train_steps) {
    const Pace pace = measure_pace(plan, backend, std::min(budget * kShareForTiming, kLongestTiming));
    const double spent = backend.group().from_leader(seconds_since(began));
    const double left = budget - spent - pace.start - seconds_before_steps(plan, pace);
    const int64_t steps = steps_within(kUsableShare * left, pace, config, plan, origin);
    if (steps == 0) {
      fail(
          "--time_budget {} leaves room for no step: starting took {:.1f} s, a step takes {:.2g} s and an "
          "evaluation {:.2g} s; raise it",
          budget_text, spent, pace.step, pace.evaluation);
    }
    if (!config.batch_size) {  // the recipe may choose another for this length, which is then timed too
      const int64_t timed = plan.batch_size;
      TrainRequest trial = request;
      trial.config.train_epochs = static_cast<double>(steps) / plan.steps_per_epoch;
      plan = resolve(trial, dataset, origin, facts_of(backend));
      config.batch_size = static_cast<int>(plan.batch_size);
      request.derived.insert("batch_size");
      if (plan.batch_size != timed) continue;
    }
    notice("A step takes {:.3g} s, so {} fit.", pace.step, steps);
    config.train_steps = steps;
    request.derived.insert("train_steps");
  }
}

}  // namespace resnet
