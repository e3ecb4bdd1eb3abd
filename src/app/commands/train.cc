#include <nlohmann/json.hpp>

#include "app/cli/console_observer.h"
#include "app/cli/data_argument.h"
#include "app/cli/signals.h"
#include "app/commands/eval.h"
#include "app/compat/device_flags.h"
#include "app/compat/original_flags.h"
#include "checkpoint/model_dir.h"
#include "core/error.h"
#include "core/notice.h"
#include "report/evaluation_json.h"
#include "report/summary.h"
#include "runtime/precision.h"
#include "settings/recipes.h"
#include "settings/table.h"
#include "tasks/task.h"
#include "train/run/default_folder.h"
#include "train/run/export_run.h"
#include "train/run/train_run.h"

namespace resnet {
namespace {

/// The library gives a model's defaults to the settings that a run records. The others may decide what this
/// command does, and some are flags that the library does not know.
void take_unrecorded_defaults(Flags& flags, Model& custom) {
  std::map<std::string, std::string> unrecorded = custom.defaults;
  std::erase_if(unrecorded,
                [&](const auto& entry) { return flags[entry.first].spec().rerun != Rerun::Forgets; });
  std::erase_if(custom.defaults, [&](const auto& entry) { return unrecorded.contains(entry.first); });
  take_defaults(flags, unrecorded);
}

/// --eval_only, and with `watch` --mode eval.
void evaluate_instead(const Invocation& invocation, const TrainConfig& config,
                      const std::optional<WatchOptions>& watch) {
  if (config.clean.value_or(false))
    fail_usage("--clean would delete the model that is to be evaluated; leave it out");
  EvaluateConfig evaluation = {static_cast<const DataConfig&>(config),
                               static_cast<const DeviceConfig&>(config)};
  evaluation.batch_size = config.eval_batch_size ? config.eval_batch_size : config.batch_size;
  evaluation.dtype = config.dtype;
  evaluation.custom = config.custom;
  if (config.pretrained && !watch && checkpoint_steps(config.model_dir.value()).empty()) {
    evaluation.pretrained = config.pretrained;
  } else {
    evaluation.model_dir = config.model_dir;
  }
  notice("Nothing is trained, so the flags of the model and its training have no effect.");
  evaluate_and_print(invocation, evaluation, watch);

  std::optional<ExportConfig> exported = export_config_of(config);
  if (!exported || !invocation.group->leads()) return;
  exported->model_dir = evaluation.model_dir;
  exported->pretrained = evaluation.pretrained;
  ConsoleObserver console;
  const ContextScope scope(console_context(config.cache_dir));
  notice("Exported to {}.", run_export(*exported, invocation.host({&console})).folder);
}

void print_result(const TrainResult& result, bool trained_all_layers, bool as_json) {
  if (as_json) {
    OrderedJson json = {{"step", result.step}, {"train_loss", result.train_loss}};
    if (result.evaluation) add_evaluation_fields(json, *result.evaluation);
    if (result.evaluation && result.classifier_top1)
      json["classifier_" + headline_score(*result.evaluation).name] = *result.classifier_top1;
    json["test"] = evaluation_json(result.test_evaluation);
    json["candidates"] = candidates_json(result.candidates);
    json["model_dir"] = result.model_dir;
    if (!result.export_path.empty()) json["export_path"] = result.export_path;
    json["dtype"] = compute_type_name(result.dtype);
    json["synthetic"] = result.synthetic;
    return print_json(json);
  }
  print_line(result.evaluation
                 ? "Result: " + describe(*result.evaluation) + "."
                 : fmt::format("Step {}: training loss {:.4g}.", result.step, result.train_loss));
  if (result.evaluation && result.classifier_top1 && trained_all_layers) {
    const Criterion& headline = task_named(result.evaluation->task).headline();
    print_line(
        fmt::format("        The classifier alone had {}.", headline.describe(*result.classifier_top1)));
  }
  if (result.test_evaluation) print_line("Test:   " + describe_scores(*result.test_evaluation) + ".");
  if (result.synthetic) print_line("The data was synthetic, so this means nothing.");
  print_line("Model:  " + printable(result.checkpoint_path));
  if (!result.report_path.empty()) print_line("Report: " + printable(result.report_path));
  if (!result.export_path.empty()) print_line("Export: " + printable(result.export_path));
}

/// Calls a function when the run is about to train.
class OnStart : public Observer {
 public:
  explicit OnStart(std::function<void(const StartReport&)> action) : action_(std::move(action)) {}
  void on_start(const StartReport& start) override { action_(start); }

 private:
  std::function<void(const StartReport&)> action_;
};

int train_and_print(const Invocation& invocation, const TrainConfig& config, const OriginalFlags& original) {
  Flags& flags = invocation.flags;
  Signals signals;
  ConsoleObserver console;
  OnStart starter([&](const StartReport& start) {
    if (!start.resumed && !config.custom.function) OriginalFlags::suggest_recipe(flags);
    original.check_eval_images(start.validation_examples);
    signals.defer();
  });
  Host host = invocation.host({&console, &starter});
  host.stop_requested = [&] { return signals.received(); };
  const bool asks_for_auto_dtype = flags["dtype"].given() && !config.dtype;
  const TrainResult result = run_training({config, flags.derived(), asks_for_auto_dtype}, host);
  console.hide_progress();
  if (result.stopped) {
    notice("Stopped at step {}{}. The same command goes on from there.", result.step,
           result.step > 0 ? ", and saved" : "");
  } else {
    print_result(result, !config.fine_tune.value_or(false), flags.json());
  }
  return invocation.group->any(signals.received()) ? signals.exit_status() : 0;
}

}  // namespace

int run_train(Invocation& invocation) {
  Flags& flags = invocation.flags;
  TrainConfig config;
  config.custom = invocation.custom;
  bool eval_only = false;
  WatchOptions watch;
  DeviceFlags device;
  OriginalFlags original;
  add_settings(flags, config);
  device.add_to(flags);
  flags.heading(flags["mode"].spec().heading);
  flags.add("eval_only", eval_only, "Do what `eval` does.");
  flags.add("eval_timeout", watch.timeout, "Seconds that --mode eval waits for a new checkpoint.").range(0);
  original.add_to(flags);
  DataArgument data(flags);
  flags.parse();
  original.read_second_config(flags);
  take_unrecorded_defaults(flags, config.custom);
  original.apply(flags);
  device.apply(config);
  device.apply_project(config);

  if (eval_only || config.mode == "eval") {
    if (!config.model_dir) config.model_dir = default_model_dir(config);
    watch.from_oldest = config.recipe && recipe_named(*config.recipe).scores_every_checkpoint;
    evaluate_instead(invocation, config, eval_only ? std::nullopt : std::optional(watch));
    return 0;
  }
  if (watch.timeout) notice("--eval_timeout has no effect without --mode eval.");
  return train_and_print(invocation, config, original);
}

}  // namespace resnet
