#include <algorithm>

#include "app/commands.h"
#include "app/config.h"
#include "app/evaluation.h"
#include "app/terminal_monitor.h"
#include "app/train_flags.h"
#include "checkpoint/model_dir.h"
#include "core/error.h"
#include "core/notice.h"
#include "io/text.h"
#include "models/pretrained.h"
#include "train/estimator.h"
#include "train/time_budget.h"

namespace resnet {
namespace {

void evaluate_instead(TrainFlags& train, const Invocation& invocation) {
  if (train.clean) fail_usage("--clean would delete the model that is to be evaluated; leave it out");
  const TrainSettings& s = train.settings;
  EvaluationRequest request = {.device = train.device.options(*invocation.group),
                               .batch_size = s.eval_batch_size ? s.eval_batch_size : s.batch_size,
                               .dtype = s.dtype,
                               .watch = train.mode == "eval" && !train.eval_only,
                               .from_oldest = s.recipe == "dawnbench",
                               .timeout = train.eval_timeout,
                               .custom = invocation.custom_model};
  if (!s.pretrained.empty() && !request.watch && checkpoint_steps(train.model_dir).empty()) {
    request.model.pretrained = s.pretrained;
  } else {
    request.model.model_dir = train.model_dir;
  }
  notice("Nothing is trained, so the flags of the model and its training have no effect.");
  evaluate_models(request, invocation.flags, train.data);
  if (train.exporting.given() && invocation.group->leads())
    notice("Exported to {}.", train.exporting.write(request.model.open()));
}

Origin resume(Checkpoint checkpoint, TrainFlags& train, Flags& flags) {
  const std::map<std::string, std::string>& earlier = checkpoint.settings;
  if (flags["pretrained"].given())
    notice("{} exists, so the run resumes and --pretrained is not loaded.", checkpoint.path);
  std::string changes;
  for (const std::string& change : inherit_settings(flags, earlier))
    changes += (changes.empty() ? "" : "; ") + change;
  train.settings.pretrained = earlier.contains("pretrained") ? earlier.at("pretrained") : "";
  if (!changes.empty() && !train.settings.allow_changes) {
    fail(
        "{}: holds a run with other settings: {}. Leave those flags out to resume, pass --allow_changes to "
        "resume with them, or use a new --model_dir",
        train.model_dir, changes);
  }
  if (!changes.empty()) notice("Changed: {}.", changes);
  const auto differs = [&](const std::string& name) {
    return earlier.contains(name) && flags[name].text() != earlier.at(name);
  };
  const bool input_changed = std::ranges::any_of(split_list("recipe image_size resize_mode"), differs);
  return {Origin::Kind::Resumed, std::move(checkpoint), input_changed};
}

Origin find_origin(TrainFlags& train, Flags& flags, const Model* custom) {
  if (!train.clean) {
    if (auto checkpoint = newest_checkpoint(train.model_dir))
      return resume(std::move(*checkpoint), train, flags);
  }
  if (custom == nullptr) {
    OriginalFlags::suggest_recipe(flags);
  } else {
    for (const auto& [name, value] : custom->defaults) {
      const bool is_length = name == "train_steps" || name == "train_epochs";
      if (!is_length || train.settings.time_budget.empty()) flags.set_default(name, value);
    }
  }
  std::string& pretrained = train.settings.pretrained;
  if (pretrained.empty() && !train.clean && is_folder(train.model_dir) &&
      holds_foreign_weights(train.model_dir)) {
    notice("{} holds another program's weights; the run starts from them, and leaves their files alone.",
           train.model_dir);
    pretrained = train.model_dir;
  }
  if (pretrained.empty()) return {};
  return {Origin::Kind::Pretrained, ModelFlags{.pretrained = pretrained}.open()};
}

// Rank 0 indexes remote data first, so that the others find its index in the run's folder.
Dataset open_data(TrainFlags& train, Group& group) {
  DataOptions& options = train.data.options;
  options.index_dir = train.model_dir;
  options.writes_index = group.leads();
  if (options.is_remote() && !group.leads()) group.meet();
  Dataset dataset = open_training_data(options);
  if (options.is_remote() && group.leads()) group.meet();
  return dataset;
}

// Paths may differ between hosts, so what they lead to is compared instead.
void require_same_run(Flags& flags, const Origin& origin, Group& group) {
  std::map<std::string, std::string> facts = {{"the release", fmt::format("{} {}", version(), commit())}};
  for (const Flag& flag : flags.all()) {
    const bool matters =
        flag.rerun() != Rerun::Forgets || flag.name() == "max_train_steps" || flag.name() == "mode";
    if (matters && !flag.is_path() && flag.name() != "pretrained")
      facts["--" + flag.name()] = flag.text().value_or("");
  }
  if (origin.kind != Origin::Kind::Scratch)
    facts["the starting point"] =
        fmt::format("step {} ({:.12})", origin.checkpoint.step, weights_sha256(origin.checkpoint));
  group.require_agreement(facts);
}

Plan plan_run(TrainFlags& train, Flags& flags, const Origin& origin, const Model* custom, Backend& backend,
              Clock::time_point began) {
  DataFlags& data = train.data;
  Group& group = backend.group();
  if (group.size() > 1) require_same_run(flags, origin, group);
  group.require_agreement({{"whether the data is remote", data.options.is_remote() ? "yes" : "no"}});
  TrainInput input = {open_data(train, group),   data.options.image_size, resize_mode_named(data.resize_mode),
                      data.random_flip,          data.loader_threads,     data.max_bad_fraction,
                      data.options.cache_bytes()};
  group.require_agreement({{"the training data's fingerprint", input.dataset.fingerprint},
                           {"the validation data's fingerprint", input.dataset.validation.fingerprint}});
  train.original.check_eval_images(input.dataset.validation.size());
  const TrainSettings& s = train.settings;
  const bool measures = !s.time_budget.empty() && !s.train_epochs && !s.train_steps;
  if (flags["time_budget"].given() && !measures)
    notice("--time_budget has no effect, since the run's length is already set.");
  Plan plan = measures ? make_plan_within_budget(s, input, origin, custom, backend, began)
                       : make_plan(s, std::move(input), origin, custom, backend);
  // The flags are bound to these, so what they record is what was resolved.
  train.settings = plan.settings;
  data.options.image_size = plan.input.image_size;
  plan.info.settings = flags.recorded();
  if (data.options.bigtable.instance.empty())
    std::erase_if(plan.info.settings,
                  [](const auto& setting) { return setting.first.starts_with("bigtable_"); });
  return plan;
}

void print_result(const TrainResult& result, const Plan& plan, const std::string& model_dir,
                  const std::string& exported, bool json) {
  if (result.steps_overflowed > 0) {
    notice("{} of {} steps were skipped because their gradients overflowed.", result.steps_overflowed,
           result.steps_taken);
  }
  if (json) {
    JsonObject object;
    object.integer("step", result.step).number("train_loss", result.train_loss);
    if (result.evaluation) add_evaluation_fields(object, *result.evaluation, plan.info.classes);
    if (!exported.empty()) object.text("export_path", exported);
    return print_line(object.boolean("synthetic", plan.input.dataset.synthetic).str());
  }
  print_line(result.evaluation
                 ? "Result: " + describe(*result.evaluation) + "."
                 : fmt::format("Step {}: training loss {:.4g}.", result.step, result.train_loss));
  if (plan.input.dataset.synthetic) print_line("The data was synthetic, so this means nothing.");
  print_line("Model:  " + printable(checkpoint_path(model_dir, result.step)));
  if (result.report_path) print_line("Report: " + printable(*result.report_path));
  if (!exported.empty()) print_line("Export: " + printable(exported));
}

}  // namespace

int run_train(Invocation& invocation) {
  Flags& flags = invocation.flags;
  TrainFlags train;
  const Clock::time_point began = Clock::now();
  train.parse(flags, invocation.custom_model);
  Group& group = *invocation.group;
  if (train.eval_only || train.mode == "eval") {
    evaluate_instead(train, invocation);
    return 0;
  }
  if (train.eval_timeout) notice("--eval_timeout has no effect without --mode eval.");

  TerminalMonitor monitor(group);
  const std::unique_ptr<Backend> backend = open_device(train.device.options(group));
  RunFolder folder(train.model_dir, group.leads());
  group.meet();
  Origin origin = find_origin(train, flags, invocation.custom_model);
  const Plan plan = plan_run(train, flags, origin, invocation.custom_model, *backend, began);
  const bool complete = origin.kind == Origin::Kind::Resumed && origin.checkpoint.step >= plan.total_steps;
  Estimator estimator(plan, std::move(origin), *backend, monitor);
  notice_if_not_faster(*backend, plan.step.dtype);

  if (group.leads()) {
    if (train.exporting.given()) require_exportable(plan.info, train.exporting.options());
    folder.claim();
    if (train.clean) folder.clean();
    if (!complete) folder.write_settings(format_config(plan.info.settings));
  }
  monitor.defer_signals();
  const TrainResult result = estimator.train(folder);
  monitor.hide_progress();
  if (result.interrupted) {
    notice("Stopped at step {}{}. The same command goes on from there.", result.step,
           result.step > 0 ? ", and saved" : "");
  } else if (group.leads()) {
    const std::string exported =
        train.exporting.given()
            ? train.exporting.write(read_checkpoint(checkpoint_path(train.model_dir, result.step)))
            : "";
    print_result(result, plan, train.model_dir, exported, flags.json());
  }
  group.meet();
  return monitor.interrupted() ? monitor.interrupted_status() : 0;
}

}  // namespace resnet
