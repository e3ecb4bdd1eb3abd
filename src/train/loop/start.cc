#include "train/loop/start.h"

#include "core/error.h"
#include "core/notice.h"
#include "data/loader/subset.h"
#include "nn/body.h"
#include "resnet/layers.h"
#include "runtime/passes/forward_pass.h"
#include "train/loop/stopping.h"

namespace resnet {
namespace {

[[noreturn]] void refuse_weights(const Origin& origin, const std::string& difference) {
  fail("{}: is of another model: {}; {}", origin.checkpoint.path, difference, origin.advice());
}

/// Removes the tensor `name` from the origin, and checks that it fits `variable`.
Tensor take_tensor(Origin& origin, const std::string& name, const Variable& variable) {
  const auto node = origin.checkpoint.tensors.extract(name);
  if (!node) refuse_weights(origin, fmt::format("it has no '{}'", variable.name));
  if (const Type type = {node.mapped().dtype(), node.mapped().shape()}; type != variable.type) {
    refuse_weights(origin, fmt::format("its '{}' is {}, not {}", variable.name, to_string(type),
                                       to_string(variable.type)));
  }
  return node.mapped();
}

/// Those of another criterion, or of other images, cannot be compared with the ones to come.
void forget_scores(RunState& state) {
  state.best_step = state.evaluated_step = -1;
  state.evaluations_since_best = 0;
  state.starting_score.reset();
}

void follow_validation_data(RunState& state, const Plan& plan, const Origin& origin) {
  const std::string earlier =
      std::exchange(state.validation_fingerprint, unordered_fingerprint(plan.dataset.validation));
  const bool has_scores = state.evaluated_step >= 0;
  if (!has_scores || earlier.empty() || earlier == state.validation_fingerprint) return;
  if (!plan.allow_changes) {
    fail(
        "{}: the validation data has changed, so new scores cannot be compared with the run's best; put it "
        "back, pass --allow_changes to forget the earlier scores, or use a new --model_dir",
        origin.checkpoint.path);
  }
  const bool goes_on = state.step < plan.stopping.last_step;
  notice("The validation data has changed, so {}.",
         goes_on ? "the best step is chosen anew from here on" : "the run's model is scored anew");
  forget_scores(state);
  state.starting_headline.reset();
}

constexpr const char* kWayToGoOn =
    "to go on with it, pass --allow_changes and a larger --train_epochs or --train_steps; or start again, "
    "with --clean or a new --model_dir";

/// More images make as many epochs a few steps longer, but those would not even show each image once.
bool ended_at_same_length(const RunState& state, const Plan& plan, const Origin& origin) {
  const auto length_of = [](const CheckpointInfo& info) {
    const auto epochs = info.settings.find("train_epochs");
    return epochs != info.settings.end() ? std::optional(epochs->second) : std::nullopt;
  };
  const std::optional<std::string> epochs = length_of(plan.info);
  return state.step >= state.total_steps && epochs && epochs == length_of(origin.checkpoint);
}

void follow_training_data(RunState& state, const Plan& plan, const Origin& origin) {
  const Dataset& data = plan.dataset;
  const std::string earlier = std::exchange(state.data_fingerprint, data.fingerprint);
  const int64_t earlier_examples = std::exchange(state.data_examples, data.train.size());
  if (origin.kind != Origin::Kind::Resumed || earlier == data.fingerprint) return;
  const std::string change = fmt::format(
      "{}: the training data has changed: it had {} images (fingerprint {:.12}), and now has {} ({:.12})",
      origin.checkpoint.path, earlier_examples, earlier, data.train.size(), data.fingerprint);
  if (state.step >= plan.stopping.last_step || ended_at_same_length(state, plan, origin))
    fail("{}, but the run has ended; {}", change, kWayToGoOn);
  if (!plan.allow_changes)
    fail("{}; pass --allow_changes to go on with the new data, or use a new --model_dir", change);
}

void require_steps_for_changes(const RunState& state, const Plan& plan, const Origin& origin) {
  if (origin.kind != Origin::Kind::Resumed || has_steps_left(plan.stopping, state)) return;
  const bool has_new_data = decode_run_state(origin.checkpoint).data_fingerprint != plan.dataset.fingerprint;
  if (!has_new_data && origin.changes.empty()) return;
  const std::string change = has_new_data ? "the training data has changed" : origin.changes;
  if (state.step >= plan.stopping.last_step)
    fail("{}: {}, but the run has ended; {}", origin.checkpoint.path, change, kWayToGoOn);
  fail("{}: {}, but the run has stopped early; to go on with it, raise --{}", origin.checkpoint.path, change,
       early_stopping_flag(plan.stopping, state));
}

void restart_averages(Backend& backend, const Averages& averages) {
  for (const std::string& name : averages.averaged())
    backend.set_variable(averages.model_name(name), backend.get_variable(name));
}

}  // namespace

RunState starting_state(const Plan& plan, const Origin& origin) {
  RunState state = {.total_steps = plan.total_steps};
  if (origin.kind == Origin::Kind::Pretrained) state.pretrained_digest = weights_sha256(origin.checkpoint);
  if (origin.kind == Origin::Kind::Resumed) {
    state = decode_run_state(origin.checkpoint);
    if (origin.declared_model) state.model_step = *origin.declared_model;
  }
  follow_training_data(state, plan, origin);
  if (plan.evaluates) follow_validation_data(state, plan, origin);
  if (state.best_metric != plan.criterion->name) forget_scores(state);
  state.best_metric = plan.criterion->name;
  require_steps_for_changes(state, plan, origin);
  return state;
}

bool is_over(const RunState& state, const Plan& plan, const Origin& origin) {
  if (origin.kind != Origin::Kind::Resumed || has_steps_left(plan.stopping, state)) return false;
  return origin.declared_model || decode_run_state(origin.checkpoint).evaluated_step == state.step;
}

void continue_run(RunState& state, const Plan& plan) {
  const int64_t earlier_length = std::exchange(state.total_steps, plan.total_steps);
  if (state.step >= plan.stopping.last_step) {
    return notice("Step {} is already reached, so there is nothing to train. To go on, {}.", state.step,
                  state.step < plan.total_steps ? "raise or omit --max_train_steps"
                                                : "give a larger --train_epochs or --train_steps");
  }
  if (stops_early(plan.stopping, state)) {
    return notice("The run stopped early at step {}, so there is nothing to train. To go on, raise --{}.",
                  state.step, early_stopping_flag(plan.stopping, state));
  }
  notice("Resuming from step {}.", state.step);
  if (earlier_length != plan.total_steps) {
    notice("The run now has {} steps rather than {}, which moves the learning rate from {:.4g} to {:.4g}.",
           plan.total_steps, earlier_length, state.learning_rate, plan.schedule.rate(state.step));
  }
  state.finished = false;
}

void load_variables(Backend& backend, const std::vector<Variable>& variables, const Plan& plan,
                    Origin& origin) {
  TensorMap& tensors = origin.checkpoint.tensors;
  const std::set<std::string> body =
      plan.new_classifier ? body_variables(plan.info.inference) : std::set<std::string>();
  const auto starts_afresh = [&](const Variable& variable) {
    if (origin.kind == Origin::Kind::Scratch) return true;
    const bool is_state = variable.role == Role::State;
    // A resumed run lacks slots if its optimiser has changed.
    if (origin.kind == Origin::Kind::Resumed) return is_state && !tensors.contains(variable.name);
    return is_state || (plan.new_classifier && !body.contains(variable.name));
  };

  const Averages averages(variables);
  std::vector<Variable> fresh;
  TensorMap stored_averages;
  for (const Variable& variable : variables) {
    if (starts_afresh(variable)) {
      fresh.push_back(variable);
      continue;
    }
    // Where a checkpoint has both, the variable's own name holds its average.
    const bool has_live = origin.kind == Origin::Kind::Resumed && tensors.contains(live_name(variable.name));
    backend.set_variable(variable.name,
                         take_tensor(origin, has_live ? live_name(variable.name) : variable.name, variable));
    if (has_live && averages.averaged().contains(variable.name))
      stored_averages[variable.name] = tensors.at(variable.name);
  }
  tensors.clear();
  initialize_variables(backend, fresh, plan.seed);
  restart_averages(backend, averages);
  for (const auto& [name, average] : stored_averages)
    backend.set_variable(averages.model_name(name), average);
}

bool start_from_data(Backend& backend, const Plan& plan, const Monitor& monitor) {
  constexpr int64_t kPixelsInSample = 5'000'000;
  const ImageShape shape = plan.preprocessing.shape();
  const auto for_each_image = [&](const std::function<void(std::span<const float>)>& visit) {
    const int64_t classes = std::ssize(plan.info.classes);
    const int64_t wanted =
        std::min(plan.dataset.train.size(), std::max(classes, kPixelsInSample / shape.pixels()));
    const DataSplit sample = stratified_sample(plan.dataset.train, wanted, classes, plan.seed);
    Network only_normalizes = plan.network;
    only_normalizes.context.classes = 0;
    only_normalizes.function = [](const Scope& /*root*/, Value images, const ModelContext& /*context*/) {
      const Value values = flatten(images);
      return ModelOutputs{.logits = values, .features = values};
    };
    ForwardPass pass(backend, inference_graph(only_normalizes), kFeaturesOutput, plan.eval_batch_size);
    pass.run(
        single_pass(sample, plan.loading(plan.preprocessing, pass.batch_size(), backend.group())),
        [&](std::span<const float> image, int64_t /*index*/) { visit(image); }, "Sampling the images",
        sample.size(), monitor);
  };
  const auto drawn = [&](const std::string& name) { return backend.get_variable(name); };
  const TensorMap values = plan.architecture->starting_values(
      {{shape.height, shape.width, shape.channels}, for_each_image, drawn});
  for (const auto& [name, value] : values) backend.set_variable(name, value);
  return !values.empty();
}

void restart_optimizer(Backend& backend, std::vector<Variable> variables, uint64_t seed) {
  const Averages averages(variables);
  std::erase_if(variables, [](const Variable& variable) { return variable.role != Role::State; });
  initialize_variables(backend, variables, seed);
  restart_averages(backend, averages);
}

}  // namespace resnet
