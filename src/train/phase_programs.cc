#include "train/phase_programs.h"

#include "nn/body.h"

namespace resnet {

PhasePrograms::PhasePrograms(const Plan& plan, const Phase& phase, Backend& backend)
    : plan_(plan),
      phase_(phase),
      group_(backend.group()),
      inference_(inference_graph(plan.network_for(phase.evaluation))) {
  const StepGraphs graphs = build_step(plan.network_for(phase.training), plan.step);
  variables_ = graphs.variables;
  averages_ = Averages(variables_);
  step_ = std::make_unique<TrainStep>(backend, graphs, plan.micro_batch_size);
  const bool on_features = plan.settings.fine_tune;
  if (!on_features) require_room_for_batches({phase.training, plan.batch_size / group_.size()});
  if (!plan.settings.evaluate || plan.input.dataset.validation.empty()) return;
  const Graph scored =
      on_features ? without_body(inference_, inference_.outputs().at(kFeaturesOutput)) : inference_;
  scorer_ = std::make_unique<ForwardPass>(backend, averages_.model_graph(scored), kLogitsOutput,
                                          plan.eval_batch_size);
}

BatchSource PhasePrograms::training_batches(int64_t position) const {
  TrainingOrder order = plan_.order;
  order.position = position;
  const auto loader = std::make_shared<Loader>(
      plan_.input.dataset.train, plan_.loading(phase_.training, plan_.batch_size / group_.size(), group_),
      order);
  return [loader] { return loader->next(); };
}

BatchSource PhasePrograms::validation_batches(const Split& split) const {
  return single_pass(split, plan_.loading(phase_.evaluation, scorer_->batch_size(), group_));
}

}  // namespace resnet
