#include "app/commands/eval.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "app/cli/console_observer.h"
#include "app/cli/signals.h"
#include "app/compat/device_flags.h"
#include "core/error.h"
#include "train/config/table.h"
#include "train/report/summary.h"
#include "train/run/evaluate_run.h"

namespace resnet {
namespace {

std::string percent(std::optional<double> share) {
  return share ? fmt::format("{:.2f}%", 100 * *share) : "-";
}

void print_class_table(std::vector<ClassScore> rows) {
  constexpr size_t kRowsShown = 20;
  std::erase_if(rows, [](const ClassScore& score) { return score.examples == 0; });
  print_line("");
  if (rows.size() > kRowsShown) {
    std::ranges::stable_sort(rows, {}, &ClassScore::recall);
    print_line(fmt::format("The {} classes of {} with the lowest recall (--json and --report have all):",
                           kRowsShown, rows.size()));
    rows.resize(kRowsShown);
  }
  print_line("  Images  Precision    Recall  Class");
  for (const ClassScore& score : rows) {
    print_line(fmt::format("{:8}{:>11}{:>10}  {}", score.examples, percent(score.precision()),
                           percent(score.recall()), printable(score.name)));
  }
}

class ScorePrinter : public ConsoleObserver {
 public:
  ScorePrinter(bool json, bool brief) : json_(json), brief_(brief) {}

  void on_evaluation(const Evaluation& e) override {
    hide_progress();
    if (json_) {
      OrderedJson json = {{"step", e.step}};
      add_evaluation_fields(json, e);
      json["synthetic"] = e.synthetic;
      return print_json(json);
    }
    print_line(describe(e) + ".");
    if (brief_) return;
    print_line(fmt::format("Top-1, 95% interval  {} to {}", percent(e.top1_low), percent(e.top1_high)));
    print_line(fmt::format("Balanced accuracy    {} (the commonest class is {} of the images)",
                           percent(e.balanced_accuracy), percent(e.majority_share)));
    print_line(fmt::format("Calibration error    {}", percent(e.calibration_error)));
    print_class_table(e.classes);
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

void add_evaluation_fields(OrderedJson& json, const Evaluation& e) {
  OrderedJson classes = OrderedJson::array();
  for (const ClassScore& score : e.classes) {
    classes.push_back({{"name", score.name},
                       {"examples", score.examples},
                       {"precision", score.precision().value_or(NAN)},
                       {"recall", score.recall().value_or(NAN)}});
  }
  json.update({{"examples", e.examples},
               {"top1", e.top1},
               {"top5", e.top5},
               {"loss", e.loss},
               {"skipped", e.skipped},
               {"top1_interval", {e.top1_low, e.top1_high}},
               {"balanced_accuracy", e.balanced_accuracy},
               {"majority_share", e.majority_share},
               {"calibration_error", e.calibration_error},
               {"per_class", classes}});
  if (!e.metrics.empty()) json["metrics"] = e.metrics;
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
  device.apply(config);
  device.apply_project(config);
  evaluate_and_print(invocation, config, watches ? std::optional(watch) : std::nullopt);
  return 0;
}

}  // namespace resnet
