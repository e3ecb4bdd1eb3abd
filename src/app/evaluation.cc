#include "app/evaluation.h"

#include <algorithm>
#include <cmath>
#include <thread>

#include "app/terminal_monitor.h"
#include "checkpoint/model_dir.h"
#include "core/clock.h"
#include "core/dtype.h"
#include "core/error.h"
#include "core/notice.h"
#include "core/shape.h"
#include "formats/events.h"
#include "graph/serialize.h"
#include "io/text.h"
#include "train/plan.h"
#include "train/run_folder.h"
#include "train/run_state.h"

namespace resnet {
namespace {

std::string percent(std::optional<double> share) {
  return share ? fmt::format("{:.2f}%", 100 * *share) : "-";
}

void print_class_table(const Metrics& metrics, const std::vector<std::string>& names) {
  constexpr size_t kRowsShown = 20;
  std::vector<size_t> rows;
  for (size_t label = 0; label < names.size(); ++label) {
    if (metrics.classes[label].examples > 0) rows.push_back(label);
  }
  if (rows.size() > kRowsShown) {
    std::ranges::stable_sort(rows, {}, [&](size_t label) { return metrics.classes[label].recall(); });
    print_line(fmt::format("\nThe {} classes of {} with the lowest recall (--json and --report have all):",
                           kRowsShown, rows.size()));
    rows.resize(kRowsShown);
  } else {
    print_line("");
  }
  print_line("  Images  Precision    Recall  Class");
  for (size_t label : rows) {
    const ClassScore& score = metrics.classes[label];
    print_line(fmt::format("{:8}{:>11}{:>10}  {}", score.examples, percent(score.precision()),
                           percent(score.recall()), printable(names[label])));
  }
}

void print_scores(const Evaluation& evaluation, const std::vector<std::string>& names) {
  const Metrics& m = evaluation.metrics;
  print_line(describe(evaluation) + ".");
  print_line(fmt::format("Top-1, 95% interval  {} to {}", percent(m.top1_low), percent(m.top1_high)));
  print_line(fmt::format("Balanced accuracy    {} (the commonest class is {} of the images)",
                         percent(m.balanced_accuracy), percent(m.majority_share)));
  print_line(fmt::format("Calibration error    {}", percent(m.calibration_error)));
  print_class_table(m, names);
}

// With no data named, the run's own.
void default_to_data_of_run(Flags& flags, const Checkpoint& model, const Model* custom) {
  const auto inherit = [&](const std::string& name) {
    if (model.settings.contains(name)) flags.set_default(name, model.settings.at(name));
  };
  for (const Option& option : custom != nullptr ? custom->options : std::vector<Option>())
    inherit(option.name);
  const std::vector<std::string> sources = split_list(
      "data_dir train_data_path eval_data_path train_csv validation_csv use_synthetic_data "
      "bigtable_instance");
  if (std::ranges::any_of(sources, [&](const std::string& name) { return flags[name].given(); })) return;
  if (model.settings.empty() && !(custom != nullptr && custom->input))
    fail_usage("--data_dir is required: the images to score the model on");
  std::vector<std::string> names = split_list(
      "labels_file label_offset validation_fraction num_label_classes bigtable_project bigtable_table "
      "bigtable_train_prefix bigtable_eval_prefix bigtable_column_family bigtable_column_qualifier");
  names.insert(names.end(), sources.begin(), sources.end());
  std::ranges::for_each(names, inherit);
}

// Scores one checkpoint after another, and keeps what they have in common.
class Scorer {
 public:
  Scorer(const EvaluationRequest& request, Flags& flags, DataFlags& data)
      : request_(request),
        flags_(flags),
        data_(data),
        dtype_(compute_type_named(request.dtype)),
        group_(*request.device.group),
        monitor_(group_) {}

  Evaluation score(Checkpoint& model) {
    if (const std::string graph = serialize(model.inference); graph != graph_ || model.classes != classes_) {
      prepare(model);
      graph_ = graph;
      classes_ = model.classes;
    }
    if (group_.size() > 1) {
      group_.require_agreement({{"the weights' digest", weights_sha256(model)},
                                {"the data's fingerprint", split_.fingerprint},
                                {"the batch size", std::to_string(pass_->batch_size())},
                                {"--dtype", request_.dtype}});
    }
    for (const Variable& variable : model.inference.variables()) {
      backend_->set_variable(variable.name, model.tensors.at(variable.name));
    }
    model.tensors.clear();
    const BatchSource batches = single_pass(split_, {model.preprocessing, pass_->batch_size(),
                                                     data_.loader_threads, group_.rank(), group_.size()});
    Evaluation evaluation = evaluate(*pass_, batches, split_.size(), model.step, monitor_, request_.custom);
    monitor_.hide_progress();
    if (!request_.report.empty() && group_.leads()) {
      write_file(request_.report, evaluation_report(model.path, model, evaluation, split_,
                                                    decode_run_state(model.progress).curves));
    }
    print(model, evaluation);
    return evaluation;
  }

 private:
  void prepare(const Checkpoint& model) {
    const ImageShape shape = model.preprocessing.shape();
    if (shape.height == shape.width) data_.options.image_size = shape.height;
    default_to_data_of_run(flags_, model, request_.custom);
    data_.options.index_dir = request_.model.model_dir;
    split_ = open_evaluation_data(data_.options, model.classes, model.data_record);
    pass_.reset();
    backend_ = open_device(request_.device);
    notice("Scoring {} at step {} on {} images, on {}.", describe_model(model), model.step, split_.size(),
           backend_->description());
    notice_if_not_faster(*backend_, dtype_);
    constexpr int64_t kUsualBatch = 128;
    const int64_t most = std::min<int64_t>(
        split_.size(), request_.batch_size.value_or(kUsualBatch * backend_->all_replicas()));
    const int64_t size = std::min(ceil_div(most, backend_->all_replicas()),
                                  comfortable_batch_size(model.inference, *backend_));
    pass_ = std::make_unique<ForwardPass>(*backend_, model.inference, kLogitsOutput, size, dtype_);
  }

  void print(const Checkpoint& model, const Evaluation& evaluation) const {
    if (flags_.json()) {
      JsonObject json;
      add_evaluation_fields(json.integer("step", evaluation.step), evaluation, model.classes);
      print_line(
          json.boolean("synthetic", data_.options.use_synthetic_data || trained_on_synthetic_data(model))
              .str());
    } else if (request_.watch) {
      print_line(describe(evaluation) + ".");
    } else {
      print_scores(evaluation, model.classes);
    }
  }

  const EvaluationRequest& request_;
  Flags& flags_;
  DataFlags& data_;
  DType dtype_;
  Group& group_;
  TerminalMonitor monitor_;
  std::string graph_;
  std::vector<std::string> classes_;
  Split split_;
  std::unique_ptr<Backend> backend_;
  std::unique_ptr<ForwardPass> pass_;
};

// The step that follows `scored`, or at first the newest or oldest. Nothing once the timeout has passed.
std::optional<int64_t> await_checkpoint(const EvaluationRequest& request, int64_t scored) {
  const Clock::time_point began = Clock::now();
  for (bool first = true;; first = false) {
    const std::vector<int64_t> steps = checkpoint_steps(request.model.model_dir);
    if (const auto next = std::ranges::upper_bound(steps, scored); next != steps.end())
      return scored < 0 && !request.from_oldest ? steps.back() : *next;
    if (request.timeout && seconds_since(began) >= *request.timeout) return std::nullopt;
    if (first && scored < 0) notice("Waiting for a checkpoint in {}.", request.model.model_dir);
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
  }
}

void log_watched(const std::string& model_dir, const Evaluation& evaluation,
                 std::optional<EventWriter>& events, const std::vector<ResultRow>& results) {
  try {
    if (!events) events.emplace(join_path(model_dir, RunFolder::kWatchEvents), evaluation.step);
    events->write_scalars(evaluation.step, summaries(evaluation));
    if (!results.empty()) RunFolder(model_dir, false).write_results(results);
  } catch (const IoError& error) {
    notice("TensorBoard and results.tsv will not show this score: {}.", error.what());
  }
}

void watch_run(const EvaluationRequest& request, Scorer& scorer) {
  const std::string& folder = request.model.model_dir;
  if (folder.empty() || is_file(folder) || !request.model.checkpoint.empty() ||
      !request.model.pretrained.empty()) {
    fail_usage(
        "--watch follows the folder that --model_dir names, and takes no --checkpoint or --pretrained");
  }
  if (request.device.group->size() > 1)
    fail_usage("--watch runs in one process; start it without mpirun or srun");
  std::optional<EventWriter> events;
  std::vector<ResultRow> results;
  bool scored_any = false;
  for (int64_t seen = -1; const std::optional<int64_t> step = await_checkpoint(request, seen);) {
    seen = *step;
    Checkpoint model;
    try {
      model = read_checkpoint(checkpoint_path(folder, seen));
    } catch (const NewerFormat&) {
      throw;
    } catch (const Error& error) {
      notice("{}. Passing over it.", error.what());
      continue;
    }
    const Evaluation evaluation = scorer.score(model);
    const RunState state = decode_run_state(model.progress);
    const int64_t batch_size = std::max<int64_t>(state.examples_seen / std::max<int64_t>(model.step, 1), 1);
    // A trainer that evaluates keeps results.tsv itself.
    if (state.results.empty()) {
      results.push_back({contest_epoch(model.step, state.data_examples, batch_size), state.train_seconds,
                         evaluation.metrics.top1, evaluation.metrics.top5});
    }
    log_watched(folder, evaluation, events, results);
    scored_any = true;
    if (state.finished && checkpoint_steps(folder).back() == seen) return;
  }
  if (!scored_any)
    fail("{}: no checkpoint came within --eval_timeout; check that the trainer uses this folder", folder);
  notice("No new checkpoint came within --eval_timeout.");
}

}  // namespace

void evaluate_models(const EvaluationRequest& request, Flags& flags, DataFlags& data) {
  if (!request.report.empty()) {
    if (is_folder(request.report))
      fail_usage("--report {} is a folder; name a file, such as report.html", request.report);
    require_writable_folder(parent_path(request.report));
  }
  Scorer scorer(request, flags, data);
  if (request.watch) return watch_run(request, scorer);
  Checkpoint model = request.model.open();
  scorer.score(model);
}

void add_evaluation_fields(JsonObject& json, const Evaluation& evaluation,
                           const std::vector<std::string>& classes) {
  const Metrics& m = evaluation.metrics;
  std::vector<std::string> rows;
  rows.reserve(classes.size());
  for (size_t label = 0; label < classes.size(); ++label) {
    const ClassScore& score = m.classes[label];
    rows.push_back(JsonObject()
                       .text("name", classes[label])
                       .integer("examples", score.examples)
                       .number("precision", score.precision().value_or(NAN))
                       .number("recall", score.recall().value_or(NAN))
                       .str());
  }
  json.integer("examples", m.examples)
      .number("top1", m.top1)
      .number("top5", m.top5)
      .number("loss", m.loss)
      .integer("skipped", evaluation.skipped)
      .raw("top1_interval", json_array({json_number(m.top1_low), json_number(m.top1_high)}))
      .number("balanced_accuracy", m.balanced_accuracy)
      .number("majority_share", m.majority_share)
      .number("calibration_error", m.calibration_error)
      .raw("per_class", json_array(rows));
  JsonObject custom;
  for (const auto& [name, value] : evaluation.custom) custom.number(name, value);
  if (!evaluation.custom.empty()) json.raw("metrics", custom.str());
}

void notice_if_not_faster(const Backend& backend, DType dtype) {
  if (!is_half(dtype) || backend.accelerates(dtype)) return;
  notice("{} gives right results on {}, but will not be faster than fp32.",
         dtype == DType::BF16 ? "bf16" : "fp16", backend.description());
}

}  // namespace resnet
