#include "train/config/resolve.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "data/leaks.h"
#include "io/file.h"
#include "nn/body.h"
#include "settings/table.h"
#include "train/config/fine_tuning.h"
#include "train/config/input.h"
#include "train/config/methods.h"
#include "train/config/network.h"

namespace resnet {
namespace {

void require_consistent(const TrainConfig& s, const Dataset& data) {
  const Recipe recipe = recipe_named(s.recipe.value());
  if (!s.pretrained && (s.fine_tune.value() || recipe.needs_pretrained)) {
    fail_usage("{} needs weights to start from; give --pretrained, such as timm/resnet18.a1_in1k",
               s.fine_tune.value() ? "--fine_tune" : "--recipe " + recipe.name);
  }
  if (!s.pretrained && s.batch_norm_statistics == "held")
    fail_usage("--batch_norm_statistics held needs statistics to hold; give --pretrained, or leave it out");
  if (!s.pretrained && s.fallback.value_or(false))
    fail_usage("--fallback needs weights to fall back to; give --pretrained, or leave it out");
  const bool acts_on_scores = s.early_stopping_patience > 0 || s.stop_threshold || s.best_metric;
  if (acts_on_scores && (s.mode == "train" || data.validation.empty())) {
    fail_usage(
        "--best_metric, --early_stopping_patience and --stop_threshold need validation data and --mode "
        "train_and_eval");
  }
}

// `learning_rate` is the rate in force. A base that does not lead to it has no effect, and is not recorded.
void drop_unused_base_rate(TrainConfig& s, std::vector<std::string>& notes) {
  if (s.optimizer == "lars" && s.base_learning_rate) {
    notes.emplace_back(
        "--base_learning_rate has no effect with LARS, whose peak comes from --learning_rate or its table.");
    s.base_learning_rate.reset();
  }
  if (!rates_agree(s)) s.base_learning_rate.reset();
}

void plan_loss(Plan& plan, const TrainConfig& s, const Origin& origin) {
  if (plan.task->remembers()) return;
  plan.loss = {.label_smoothing = s.label_smoothing.value(),
               .mixed = plan.order.mixing.enabled(),
               .custom = s.custom.loss,
               .binary = s.bce_loss.value_or(false),
               .target_threshold = s.bce_target_threshold.value_or(0),
               .has_class_weights = s.class_weights == "balanced",
               .scales = plan.info.readout.scales};
  if (plan.loss.binary && s.custom.loss)
    fail_usage("this program has a loss of its own; leave --bce_loss out");
  plan.step.objective = plan.task->objective(plan.loss);
  if (plan.loss.has_class_weights)
    plan.class_weights = plan.task->balanced_weights(plan.dataset.train, std::ssize(plan.info.classes));

  // A model function's name already tells its runs from another program's.
  if (s.custom.loss && !s.custom.function) plan.info.progress[kCustomLossKey] = s.custom.name;
  const auto loss_of = [](const CheckpointInfo& info) {
    const auto found = info.progress.find(kCustomLossKey);
    return found == info.progress.end() ? "the built-in loss"
                                        : fmt::format("a loss of its own ('{}')", found->second);
  };
  const Checkpoint& from = origin.checkpoint;
  if (origin.kind == Origin::Kind::Resumed && loss_of(from) != loss_of(plan.info) && !plan.allow_changes) {
    fail(
        "{}: was trained with {}, and this program has {}; go on with the program that made it, or pass "
        "--allow_changes",
        from.path, loss_of(from), loss_of(plan.info));
  }
}

SaveRules save_rules(const TrainConfig& s) {
  // A running trainer keeps a spare, in case its newest is damaged. One that another process may score, or
  // that was told how often to save, keeps more.
  constexpr int kWhileRunning = 2, kAtEnd = 1, kMore = 5;
  const bool keeps_more = s.mode == "train" || s.save_checkpoints_steps > 0;
  return {.every_steps = s.save_checkpoints_steps.value(),
          .every_seconds = s.save_checkpoints_secs.value(),
          .keep = s.keep_checkpoint_max.value_or(keeps_more ? kMore : kWhileRunning),
          .keep_at_end = s.keep_checkpoint_max.value_or(keeps_more ? kMore : kAtEnd),
          .in_background = s.use_async_checkpointing.value_or(is_remote(s.model_dir.value_or("")))};
}

void plan_loop(Plan& plan, const TrainConfig& s, const DeviceFacts& device) {
  constexpr int64_t kSummariesInRun = 100, kMostStepsBetweenSummaries = 100;
  plan.evaluates = s.mode != "train" && !plan.dataset.validation.empty();
  plan.stopping = {std::min(plan.total_steps, s.max_train_steps.value_or(plan.total_steps)),
                   s.early_stopping_patience.value(), s.stop_threshold,
                   plan.task->headline().lower_is_better};
  plan.falls_back = plan.evaluates && s.fallback.value_or(false);
  plan.criterion =
      s.best_metric ? &plan.task->criterion_named(*s.best_metric) : &plan.task->usual_criterion();
  plan.ends_with_best = s.best_metric.has_value();
  const bool compares_steps = plan.ends_with_best || plan.falls_back || plan.stopping.patience > 0;
  if (compares_steps || s.stop_threshold)
    plan.info.chosen_on = unordered_fingerprint(plan.dataset.validation);
  plan.ends_with_views = s.tta.value_or(false) && !compares_steps && !plan.step.classifier_only;
  if (s.tta == true && !plan.ends_with_views) {
    plan.notes.emplace_back(
        "--tta has no effect under --fine_tune, or where steps are compared by their scores; use `eval "
        "--tta`.");
  }
  plan.saving = save_rules(s);
  plan.steps_between_summaries = s.log_steps.value_or(
      std::clamp<int64_t>(plan.total_steps / kSummariesInRun, 1, kMostStepsBetweenSummaries));
  // A hook can then stop the run at the very step that it saw. An accelerator would idle for it.
  const bool waits_for_hooks = !s.custom.hooks.empty() && !device.is_accelerator;
  plan.most_steps_in_flight = waits_for_hooks ? 1 : s.iterations_per_loop.value();
}

void plan_test(Plan& plan, const Recipe& recipe) {
  Dataset& data = plan.dataset;
  plan.ends_with_test =
      recipe.ends_with_test && plan.evaluates && data.result_split != Split::Test && !data.test.empty();
  if (plan.ends_with_test && plan.info.chosen_on) leave_out_shared(data.test, data.validation);
}

bool activations_fit(const Plan& plan) {
  constexpr int64_t kMostStoredValues = int64_t{1} << 30;
  return feature_width(frozen_part(plan.network, plan.step)) * plan.dataset.train.size() <= kMostStoredValues;
}

void add_warnings(Plan& plan, const TrainConfig& s) {
  constexpr double kSettled = 0.01;
  if (s.mode != "train" && !plan.evaluates)
    plan.notes.emplace_back("There is no validation data, so nothing will be evaluated.");
  if (s.pretrained) return;
  if (!plan.step.frozen_scopes.empty())
    plan.notes.emplace_back("Without --pretrained, --freeze holds random weights.");
  const double share_of_first_statistics =
      std::pow(s.batch_norm_decay.value(), static_cast<double>(plan.total_steps));
  if (share_of_first_statistics > kSettled) {
    plan.notes.emplace_back(
        "Batch norm's moving statistics will not settle in so few steps, and scores will be low; lower "
        "--batch_norm_decay.");
  }
}

Plan plan_run(const TrainRequest& request, Dataset dataset, const Origin& origin, const DeviceFacts& device) {
  TrainConfig s = request.config;  // each step below fills in what it derives
  SettingList list = settings_of(s);
  const SettingNames asked = asked_settings(list, request.derived);
  std::vector<std::string> notes = list.notes_on_unused();
  if (!s.recipe) s.recipe = s.pretrained ? "finetune" : "fast";
  const Task& task = task_of(s);
  if (task.measures()) s.label_smoothing = 0;
  take_methods(s, recipe_named(*s.recipe));
  list.fill_defaults();
  require_consistent(s, dataset);
  require_same_program(origin, s.custom);
  drop_unused_base_rate(s, notes);

  const Recipe recipe = recipe_for(s, origin, dataset);
  const bool may_take_muon = recipe.prefers_muon && !s.optimizer && !s.pretrained;
  Plan plan = {plan_optimization(s, recipe, dataset.train.size(), device.replicas)};
  plan.notes = std::move(notes);
  plan.recipe = recipe.name;
  plan.seed = static_cast<uint64_t>(s.seed.value());
  plan.allow_changes = s.allow_changes.value();
  plan.custom = s.custom;
  plan.dataset = std::move(dataset);
  plan.task = &task;
  plan.info.task = plan.task->name();
  // A run in fp16 is scored in float32, since that is what --dtype auto later runs it in. So are numbers,
  // unless bf16 was asked for: they are then the same on every machine, and in an export.
  const bool answers_in_bf16 =
      plan.step.dtype == DType::BF16 && (!task.measures() || asked.contains("dtype"));
  plan.info.scored_dtype = answers_in_bf16 ? DType::BF16 : DType::F32;
  plan.info.symmetries = {.horizontal_flip = s.random_flip.value(),
                          .vertical_flip = s.vertical_flip.value(),
                          .quarter_turns = s.quarter_turns.value()};
  plan.info.synthetic = s.use_synthetic_data.value();
  plan_classes(plan, origin);
  plan_preprocessing(plan, s, asked, recipe, origin);
  plan_phases(plan, s, recipe);
  plan_network(plan, s, recipe, origin);
  plan.step.from_activations = request.may_store_activations && s.freeze && activations_fit(plan);
  plan_micro_batches(plan, s, recipe, device);
  plan_methods(plan, s);
  if (may_take_muon) prefer_muon(plan, s);
  plan_loss(plan, s, origin);
  plan_loop(plan, s, device);
  plan_test(plan, recipe);
  add_warnings(plan, s);

  StoredSettings stored = record_settings(list, asked);
  plan.info.settings = std::move(stored.values);
  plan.info.derived_settings = std::move(stored.derived);
  return plan;
}

bool is_better_with_adamw(const Plan& plan, const TrainConfig& asked) {
  const bool by_default = !asked.optimizer && !asked.base_learning_rate;
  return by_default && recipe_named(plan.recipe).prefers_adamw_without_batch_norm &&
         plan.step.optimizer.kind == Optimizer::Nesterov && !asked.custom.function && !has_batch_norm(plan);
}

}  // namespace

Plan resolve(const TrainRequest& request, Dataset dataset, const Origin& origin, const DeviceFacts& device) {
  Plan plan = plan_run(request, std::move(dataset), origin, device);
  if (!is_better_with_adamw(plan, request.config)) return plan;
  TrainRequest with_adamw = request;
  with_adamw.config.optimizer = "adamw";
  with_adamw.derived.insert("optimizer");
  return plan_run(with_adamw, std::move(plan.dataset), origin, device);
}

}  // namespace resnet
