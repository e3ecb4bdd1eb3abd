#include "train/finetune/classifier_fit.h"

#include <algorithm>

#include "core/shape.h"
#include "data/loader/subset.h"
#include "settings/table.h"
#include "train/finetune/features.h"

namespace resnet {
namespace {

/// The recipe of --fine_tune, so that the run starts from that model, but with the run's own loss function.
Optimization plan_fit(const Plan& plan, int64_t examples, int replicas) {
  const Recipe recipe = recipe_named("finetune", /*classifier_only=*/true);
  TrainConfig settings;
  settings.fine_tune = true;
  settings.batch_size = static_cast<int>(round_up(recipe.defaults.batch_size.value(), replicas));
  settings_of(settings).fill_defaults();
  Optimization fit = plan_optimization(settings, recipe, examples, replicas);
  LossOptions loss = plan.loss;
  loss.mixed = false;
  loss.label_smoothing = settings.label_smoothing.value();
  fit.step.objective = plan.task->objective(loss);
  fit.step.classifier_only = true;
  return fit;
}

}  // namespace

// Enough to fit a classifier, and few enough to take minutes.
int64_t classifier_sample_size(const Plan& plan) {
  constexpr int64_t kFewest = 4000, kForEachClass = 20;
  return std::min(plan.dataset.train.size(),
                  std::max(kFewest, kForEachClass * std::ssize(plan.info.classes)));
}

void fit_classifier(Backend& backend, const Plan& plan, const Monitor& monitor) {
  const DataSplit sample = stratified_sample(plan.dataset.train, classifier_sample_size(plan),
                                             std::ssize(plan.info.classes), plan.seed);
  const FeatureTable features =
      FeatureMaker(backend, plan.info.inference, plan, monitor).for_training(sample);
  const int replicas = backend.all_replicas();
  const Optimization fit = plan_fit(plan, features.size(), replicas);

  StepGraphs graphs = build_step(plan.network, fit.step);
  std::erase_if(graphs.variables, [](const Variable& variable) { return variable.role != Role::State; });
  initialize_variables(backend, graphs.variables, plan.seed);
  TrainStep step(backend, graphs, fit.batch_size / replicas);
  const BatchSource batches = features.shuffled(fit.batch_size / backend.group().size(), plan.seed, 0);
  for (int64_t index = 0; index < fit.total_steps; ++index) {
    monitor.poll();
    monitor.progress({"Fitting the classifier", index * fit.batch_size, fit.total_steps * fit.batch_size});
    const PendingOutputs wait =
        step.start(plan.with_targets(batches().value(), sample), fit.schedule.rate(index), plan.seed, index);
    wait();
  }
}

}  // namespace resnet
