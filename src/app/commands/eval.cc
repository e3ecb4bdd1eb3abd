#include "app/commands/eval.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "app/cli/console_observer.h"
#include "app/cli/signals.h"
#include "app/compat/device_flags.h"
#include "core/error.h"
#include "report/evaluation_json.h"
#include "report/summary.h"
#include "settings/table.h"
#include "tasks/task.h"
#include "train/run/evaluate_run.h"

namespace resnet {
namespace {

void print_class_table(std::vector<ClassScore> rows) {
  constexpr size_t kRowsShown = 20;
  std::erase_if(rows, [](const ClassScore& score) { return score.examples + score.predicted == 0; });
  print_line("");
  if (rows.size() > kRowsShown) {
    std::ranges::stable_sort(
        rows, {}, [](const ClassScore& score) { return std::pair(score.examples == 0, score.recall()); });
    print_line(fmt::format("The {} classes of {} with the lowest recall (--json and --report have all):",
                           kRowsShown, rows.size()));
    rows.resize(kRowsShown);
  }
  print_line("  Images  Precision    Recall   ROC AUC  Average precision  Class");
  for (const ClassScore& score : rows) {
    print_line(fmt::format("{:8}{:>11}{:>10}{:>10}{:>19}  {}", score.examples, percent(score.precision(), 2),
                           percent(score.recall(), 2), percent(score.roc_auc, 2),
                           percent(score.average_precision, 2), printable(score.name)));
  }
}

class ScorePrinter : public ConsoleObserver {
 public:
  ScorePrinter(bool json, bool brief) : json_(json), brief_(brief) {}

  void on_evaluation(const Evaluation& e) override {
    hide_progress();
    if (json_) return print_json(evaluation_json(e));
    print_line(describe(e) + ".");
    if (brief_) return;
    const auto print_score = [](std::string_view name, const std::string& value) {
      print_line(fmt::format("{:21}{}", name, value));
    };
    for (const auto& [title, text] : task_named(e.task).score_sheet(e).lines) print_score(title, text);
    if (e.unknown) print_score("Called unknown", fmt::format("{} images", *e.unknown));
    if (!e.classes.empty()) print_class_table(e.classes);
  }

 private:
  bool json_, brief_;
};

}  // namespace

void evaluate_and_print(const Invocation& invocation, const EvaluateConfig& config,
                        const std::optional<WatchOptions>& watch) {
  const Signals signals;
  ScorePrinter printer(invocation.flags.json(), /*brief=*/watch.has_value());
  const Host host = invocation.host({&printer});
  if (watch) return watch_run(config, *watch, host);
  run_evaluation(config, host);
}

int run_eval(Invocation& invocation) {
  Flags& flags = invocation.flags;
  EvaluateConfig config = {.custom = invocation.custom};
  bool watches = false;
  WatchOptions watch;
  DeviceFlags device;
  add_settings(flags, config);
  device.add_to(flags);
  flags.heading("Evaluation");
  flags.add("watch", watches, "Score each new checkpoint, until the run is finished.").prominent();
  flags
      .add("eval_timeout", watch.timeout,
           "Seconds that --watch waits for a new checkpoint; by default for ever.")
      .range(0);
  flags.parse();
  if (watch.timeout && !watches) fail_usage("--eval_timeout needs --watch");
  if (watches && config.classes) fail_usage("--watch follows a run, and --classes needs none; leave one out");
  device.apply(config);
  device.apply_project(config);
  evaluate_and_print(invocation, config, watches ? std::optional(watch) : std::nullopt);
  return 0;
}

}  // namespace resnet
