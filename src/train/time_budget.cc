#include "train/time_budget.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/error.h"
#include "core/notice.h"
#include "train/phase_programs.h"
#include "train/start.h"

namespace resnet {
namespace {

// In seconds, and averaged over the phases.
struct Pace {
  double step = 0, evaluation = 0;
  double scored_image = 0;
  double start = 0;
};

double time_steps(PhasePrograms& programs, const Plan& plan, Group& group, double seconds) {
  const BatchSource batches = programs.training_batches(0);
  const auto take = [&](int64_t steps) {
    const Clock::time_point began = Clock::now();
    PendingOutputs last;
    for (int64_t i = 0; i < steps; ++i)
      last = programs.step().start(weighted(batches().value_or(Batch()), plan.class_weights), 0, 0, i);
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
  Split sample = plan.input.dataset.validation;
  Monitor unseen;
  double seconds = 0;
  for (const int batches : {1, 4}) {
    sample.labels = plan.input.dataset.validation.labels;
    sample.labels.resize(std::min(sample.size(), batches * programs.scorer()->batch_size() * group.size()));
    const Clock::time_point began = Clock::now();
    programs.scorer()->run(programs.validation_batches(sample), [](auto&&...) {}, "", sample.size(), unseen);
    seconds = seconds_since(began);
  }
  return group.from_leader(seconds / static_cast<double>(sample.size()));
}

Pace measure_pace(const Plan& plan, Backend& backend, double seconds) {
  constexpr double kBytesSavedPerSecond = 100e6, kLongestCachedStart = 5;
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
  const double save =
      0.02 + 8 * static_cast<double>(parameter_count(plan.info.inference)) / kBytesSavedPerSecond;
  pace.evaluation = save + pace.scored_image * static_cast<double>(plan.input.dataset.validation.size());
  return pace;
}

// The most steps that, with their evaluations, take no more than `seconds`.
int64_t steps_within(double seconds, const Pace& pace, const TrainSettings& given, const Plan& plan) {
  const Recipe recipe = recipe_named(plan.settings.recipe.value_or(""));
  const auto cost = [&](int64_t steps) {
    TrainSettings trial = given;
    trial.train_steps = steps;
    trial.batch_size = plan.settings.batch_size;
    const double period =
        plan_optimization(trial, recipe, plan.input.dataset.train.size(), plan.step.replicas)
            .steps_between_evaluations;
    const double evaluations = given.evaluate ? std::ceil(static_cast<double>(steps) / period) : 1;
    return static_cast<double>(steps) * pace.step + evaluations * pace.evaluation;
  };
  int64_t fits = 0;
  for (int64_t more = 1 << 29; more > 0; more /= 2) {
    if (cost(fits + more) <= seconds) fits += more;
  }
  return fits;
}

}  // namespace

double parse_duration(const std::string& text) {
  const std::map<char, double> units = {{'s', 1}, {'m', 60}, {'h', 3600}, {'d', 86400}};
  double seconds = 0;
  for (const char *at = text.data(), *end = at + text.size(); at < end;) {
    double number = 0;
    const auto [unit, error] = std::from_chars(at, end, number);
    const bool bare = at == text.data() && unit == end;
    if (error != std::errc() || !(number > 0 && number < 1e9) || (!bare && !units.contains(*unit)))
      fail_usage("--time_budget takes a time such as 90s, 20m or 1h30m, not '{}'", text);
    seconds += bare ? number : number * units.at(*unit);
    at = bare ? end : unit + 1;
  }
  return seconds;
}

Plan make_plan_within_budget(TrainSettings settings, const TrainInput& input, const Origin& origin,
                             const Model* custom, Backend& backend, Clock::time_point began) {
  constexpr double kUsableShare = 0.95;
  const double budget = parse_duration(settings.time_budget);
  if (settings.fine_tune)
    fail_usage("--time_budget cannot shorten --fine_tune, which spends its time on features; leave one out");
  notice("Timing a few steps, to fit the run into {}.", settings.time_budget);
  for (Plan plan = make_plan(settings, input, origin, custom, backend);;) {
    const Pace pace = measure_pace(plan, backend, std::min(budget / 25, 20.0));
    // A new classifier is first fitted to the features of a sample, which cost about a third of a step.
    const double fitting = plan.new_classifier ? 2 + static_cast<double>(classifier_sample_size(plan)) *
                                                         pace.step / 3 / static_cast<double>(plan.batch_size)
                                               : 0;
    const double spent = backend.group().from_leader(seconds_since(began));
    const int64_t steps =
        steps_within(kUsableShare * (budget - spent - pace.start - fitting), pace, settings, plan);
    if (steps == 0) {
      fail(
          "--time_budget {} leaves room for no step: starting took {:.1f} s, a step takes {:.2g} s and an "
          "evaluation {:.2g} s; raise it",
          settings.time_budget, spent, pace.step, pace.evaluation);
    }
    if (!settings.batch_size) {  // the recipe may choose another for this length, which is then timed too
      TrainSettings trial = settings;
      trial.train_epochs = static_cast<double>(steps) / plan.steps_per_epoch;
      const int64_t timed = plan.batch_size;
      plan = make_plan(trial, input, origin, custom, backend);
      settings.batch_size = plan.settings.batch_size;
      if (plan.batch_size != timed) continue;
    }
    notice("A step takes {:.3g} s, so {} fit.", pace.step, steps);
    settings.train_steps = steps;
    return make_plan(settings, input, origin, custom, backend);
  }
}

}  // namespace resnet
