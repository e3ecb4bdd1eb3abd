#include "train/loop/phase_programs.h"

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
  const bool on_features = plan.step.classifier_only;
  if (!on_features) require_room_for_batches({phase.training, rank_batch_size()});
  if (!plan.evaluates) return;
  const Graph scored =
      on_features ? without_body(inference_, inference_.outputs().at(kFeaturesOutput)) : inference_;
  scorer_ = std::make_unique<ForwardPass>(backend, averages_.model_graph(scored), kLogitsOutput,
                                          plan.eval_batch_size, plan.info.scored_dtype);
}

BatchSource PhasePrograms::training_batches(int64_t position) const {
  TrainingOrder order = plan_.order;
  order.position = position;
  const auto loader = std::make_shared<Loader>(
      plan_.dataset.train, plan_.loading(phase_.training, rank_batch_size(), group_), order);
  return [loader] { return loader->next(); };
}

BatchSource PhasePrograms::validation_batches(const DataSplit& split) const {
  return single_pass(split, plan_.loading(phase_.evaluation, scorer_->batch_size(), group_));
}

RunPrograms::RunPrograms(const Plan& plan, Backend& backend) {
  for (const Phase& phase : plan.phases) phases_.emplace_back(plan, phase, backend);
}

PhasePrograms& RunPrograms::after(int64_t steps) {
  size_t index = phases_.size() - 1;
  while (index > 0 && phases_[index].phase().first_step > steps) --index;
  return phases_[index];
}

}  // namespace resnet
