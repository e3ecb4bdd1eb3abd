#include "app/commands/info_comparison.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "app/cli/console.h"
#include "checkpoint/model_dir.h"
#include "checkpoint/run_record.h"
#include "io/file.h"
#include "models/family.h"
#include "report/summary.h"
#include "tasks/task.h"
#include "train/loop/run_state.h"

namespace resnet {
namespace {

struct RunSummary {
  std::string name, network;
  std::optional<std::string> pretrained;
  double megabytes = 0;
  ImageShape input;
  const Criterion* headline = nullptr;
  /// An export has none of these.
  std::optional<int64_t> training_images;
  std::optional<double> seconds;
  std::optional<RunResult> result;
};

/// A run that has not ended has only its last evaluation, of which no count or interval is kept.
std::optional<RunResult> result_of(const Checkpoint& model, const RunState& state) {
  if (step_of_checkpoint(model.path)) {
    if (auto recorded = recorded_result(parent_path(model.path), model.step)) return recorded;
  }
  if (state.evaluated_step != model.step || std::isnan(state.evaluated_headline)) return std::nullopt;
  return RunResult{.step = model.step,
                   .score = state.evaluated_headline,
                   .scored_by = std::string(name_of(Split::Validation)),
                   .fingerprint = state.validation_fingerprint,
                   .optimistic = model.chosen_on.has_value()};
}

RunSummary summary_of(const std::string& name, const Checkpoint& model) {
  constexpr double kBytesInMegabyte = 1e6;
  RunSummary run = {.name = name,
                    .network = describe_model(model),
                    .input = model.preprocessing.shape(),
                    .headline = &task_named(model.task).headline()};
  for (const Variable& variable : model.inference.variables())
    run.megabytes += static_cast<double>(model.tensors.at(variable.name).bytes().size()) / kBytesInMegabyte;
  if (!model.hub_source.empty()) run.pretrained = model.hub_source.substr(0, model.hub_source.rfind('@'));
  if (model.progress.empty()) return run;
  const RunState state = decode_run_state(model);
  run.training_images = state.data_examples;
  run.seconds = state.train_seconds;
  run.result = result_of(model, state);
  return run;
}

/// Scores whose images are unknown count as being of different ones.
bool share_their_images(const std::vector<RunSummary>& runs) {
  std::set<std::string> fingerprints;
  for (const RunSummary& run : runs) {
    if (run.result) fingerprints.insert(run.result->fingerprint);
  }
  return fingerprints.size() <= 1 && !fingerprints.contains("");
}

template <class T>
OrderedJson or_null(const std::optional<T>& value) {
  return value ? OrderedJson(*value) : OrderedJson();
}

OrderedJson json_of(const RunSummary& run) {
  const RunResult result = run.result.value_or(RunResult{.score = NAN});
  return {{"run", run.name},
          {"model", run.network},
          {"pretrained", or_null(run.pretrained)},
          {"megabytes", run.megabytes},
          {"input_shape", {run.input.height, run.input.width, run.input.channels}},
          {"training_images", or_null(run.training_images)},
          {run.headline->name, result.score},
          {run.headline->name + "_interval", or_null(result.interval)},
          {"scored_by", run.result ? OrderedJson(result.scored_by) : OrderedJson()},
          {"examples", result.examples > 0 ? OrderedJson(result.examples) : OrderedJson()},
          {"optimistic", result.optimistic},
          {"train_seconds", or_null(run.seconds)}};
}

using Cells = std::vector<std::string>;

Cells cells_of(const RunSummary& run) {
  std::string score = "-", scored_on = "-";
  if (const std::optional<RunResult>& result = run.result) {
    score = run.headline->describe(result->score) + (result->optimistic ? "*" : "");
    if (result->interval) score += fmt::format(" ({})", describe_interval(*result->interval, *run.headline));
    scored_on = result->examples > 0 ? describe_examples(result->examples, result->scored_by)
                                     : result->scored_by + " images";
  }
  return {printable(run.name),
          printable(run.pretrained.value_or(run.network)),
          fmt::format("{:.1f} MB", run.megabytes),
          fmt::format("{}x{}", run.input.height, run.input.width),
          run.training_images ? std::to_string(*run.training_images) : "-",
          score,
          scored_on,
          run.seconds ? format_duration(*run.seconds) : "-"};
}

void print_table(const std::vector<Cells>& rows) {
  std::vector<size_t> widths(rows.at(0).size());
  for (const Cells& row : rows) {
    for (size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  }
  for (const Cells& row : rows) {
    std::string line;
    for (size_t column = 0; column + 1 < row.size(); ++column)
      line += fmt::format("{:{}}  ", row[column], widths[column]);
    print_line(line + row.back());
  }
}

}  // namespace

void print_comparison(const std::vector<std::string>& names, ModelName choice, const Monitor& monitor,
                      bool as_json) {
  std::vector<RunSummary> runs;
  for (const std::string& name : names) {
    choice.model_dir = name;
    runs.push_back(summary_of(name, open_model(choice, monitor)));
  }
  if (as_json) {
    OrderedJson json = {{"runs", OrderedJson::array()}, {"same_images", share_their_images(runs)}};
    for (const RunSummary& run : runs) json["runs"].push_back(json_of(run));
    return print_json(json);
  }
  std::vector<Cells> rows = {
      {"RUN", "NETWORK", "SIZE", "INPUT", "TRAINING IMAGES", "SCORE", "SCORED ON", "TIME"}};
  std::ranges::transform(runs, std::back_inserter(rows), cells_of);
  print_table(rows);
  if (std::ranges::any_of(runs, [](const RunSummary& run) { return run.result && run.result->optimistic; }))
    print_line("* These images helped to choose the model, so the score is a little high.");
  if (!share_their_images(runs)) {
    print_line(
        "The scores are of different images, so they cannot be compared closely. `resnet eval --data_dir` "
        "scores "
        "each run on the same new ones.");
  }
}

}  // namespace resnet
