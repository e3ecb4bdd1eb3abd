#include "train/start.h"

#include <algorithm>

#include "core/error.h"
#include "core/random.h"
#include "core/shape.h"
#include "nn/averages.h"
#include "nn/body.h"
#include "train/features.h"

namespace resnet {
namespace {

class ChosenExamples : public Source {
 public:
  ChosenExamples(std::shared_ptr<const Source> all, std::vector<int64_t> chosen)
      : all_(std::move(all)), chosen_(std::move(chosen)) {}
  Example read(int64_t index) const override { return all_->read(chosen_.at(index)); }
  std::string name(int64_t index) const override { return all_->name(chosen_.at(index)); }

 private:
  std::shared_ptr<const Source> all_;
  std::vector<int64_t> chosen_;
};

// Classes keep their shares.
Split classifier_sample(const Split& split, int64_t wanted, int64_t classes, uint64_t seed) {
  if (split.size() <= wanted) return split;
  std::vector<int64_t> left = class_counts(split, classes);
  std::vector<int64_t> needed, chosen;
  for (int64_t count : left) needed.push_back(ceil_div(count * wanted, split.size()));
  Split sample = {.fingerprint = fmt::format("{} sample {}", split.fingerprint, seed)};
  Random random({hash_name("classifier sample"), seed});
  for (int64_t index = 0; index < split.size(); ++index) {
    const int32_t label = split.labels[index];
    if (label < 0 || random.below(left[label]--) >= needed[label]) continue;
    --needed[label];
    chosen.push_back(index);
    sample.labels.push_back(label);
  }
  sample.source = std::make_shared<ChosenExamples>(split.source, std::move(chosen));
  return sample;
}

[[noreturn]] void refuse_weights(const Origin& origin, const std::string& difference) {
  fail("{}: is of another model: {}; {}", origin.checkpoint.path, difference,
       origin.kind == Origin::Kind::Resumed ? "use a new --model_dir, or --clean to start again"
                                            : "choose other weights");
}

}  // namespace

void load_variables(Backend& backend, const std::vector<Variable>& variables, const Plan& plan,
                    Origin& origin) {
  const std::set<std::string> body =
      plan.new_classifier ? body_variables(plan.info.inference) : std::set<std::string>();
  TensorMap& tensors = origin.checkpoint.tensors;
  const Averages averages(variables);
  const bool resumed = origin.kind == Origin::Kind::Resumed;
  std::vector<Variable> fresh;
  TensorMap stored_averages;
  for (const Variable& variable : variables) {
    const bool state = variable.role == Role::State;
    const bool replaced = origin.kind == Origin::Kind::Pretrained &&
                          (state || (plan.new_classifier && !body.contains(variable.name)));
    const bool has_live = resumed && tensors.contains(live_name(variable.name));
    const auto found = tensors.find(has_live ? live_name(variable.name) : variable.name);
    if (origin.kind == Origin::Kind::Scratch || replaced || (state && found == tensors.end())) {
      fresh.push_back(variable);
      continue;
    }
    if (found == tensors.end()) refuse_weights(origin, fmt::format("it has no '{}'", variable.name));
    if (const Type type = {found->second.dtype(), found->second.shape()}; type != variable.type) {
      refuse_weights(origin, fmt::format("its '{}' is {}, not {}", variable.name, to_string(type),
                                         to_string(variable.type)));
    }
    backend.set_variable(variable.name, found->second);
    tensors.erase(found);
    if (has_live && averages.averaged().contains(variable.name))
      stored_averages[variable.name] = tensors.at(variable.name);
  }
  tensors.clear();
  initialize_variables(backend, fresh, plan.settings.seed);
  restart_averages(backend, averages);
  for (const auto& [name, average] : stored_averages)
    backend.set_variable(averages.model_name(name), average);
}

void restart_averages(Backend& backend, const Averages& averages) {
  for (const std::string& name : averages.averaged())
    backend.set_variable(averages.model_name(name), backend.get_variable(name));
}

// Enough to fit a classifier, and few enough to take minutes.
int64_t classifier_sample_size(const Plan& plan) {
  return std::min(plan.input.dataset.train.size(),
                  std::max<int64_t>(4000, 20 * std::ssize(plan.info.classes)));
}

void fit_classifier(Backend& backend, const Plan& plan, Monitor& monitor) {
  const auto seed = static_cast<uint64_t>(plan.settings.seed);
  const Split sample = classifier_sample(plan.input.dataset.train, classifier_sample_size(plan),
                                         std::ssize(plan.info.classes), seed);
  const FeatureTable features = FeatureMaker(backend, plan, monitor).for_training(sample);

  const int replicas = backend.all_replicas();
  TrainSettings settings = {.fine_tune = true,
                            .batch_size = static_cast<int>(round_up(128, replicas)),
                            .label_smoothing = plan.step.label_smoothing};
  Optimization fit = plan_optimization(settings, recipe_named("finetune", true), features.size(), replicas);
  fit.step.classifier_only = true;
  fit.step.loss = plan.step.loss;
  StepGraphs graphs = build_step(plan.network, fit.step);
  std::erase_if(graphs.variables, [](const Variable& variable) { return variable.role != Role::State; });
  initialize_variables(backend, graphs.variables, seed);
  TrainStep step(backend, graphs, fit.batch_size / replicas);
  const BatchSource batches = features.shuffled(fit.batch_size / backend.group().size(), seed, 0);
  for (int64_t index = 0; index < fit.total_steps; ++index) {
    monitor.poll();
    monitor.progress("Fitting the classifier", index * fit.batch_size, fit.total_steps * fit.batch_size, {});
    step.start(weighted(batches().value_or(Batch()), plan.class_weights), fit.schedule.rate(index), seed,
               index)();
  }
}

StepBatch weighted(const Batch& batch, const std::vector<float>& class_weights) {
  const auto scaled = [&](const Tensor& shares, const Tensor& labels) {
    if (class_weights.empty()) return shares;
    Tensor weights = shares.clone();
    for (int64_t row = 0; row < weights.size(); ++row)
      weights.values<float>()[row] *= class_weights.at(labels.values<int32_t>()[row]);
    return weights;
  };
  return {batch.images, batch.labels, scaled(batch.weights, batch.labels), batch.other_labels,
          scaled(batch.other_weights, batch.other_labels)};
}

}  // namespace resnet
