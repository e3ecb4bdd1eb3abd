#include "train/solve/solved_run.h"

#include <algorithm>
#include <cmath>

#include "checkpoint/model_dir.h"
#include "checkpoint/run_record.h"
#include "core/error.h"
#include "core/notice.h"
#include "data/classes.h"
#include "data/leaks.h"
#include "io/file.h"
#include "models/import/pretrained.h"
#include "report/summary.h"
#include "runtime/download_watcher.h"
#include "runtime/open_model.h"
#include "runtime/passes/scoring.h"
#include "runtime/precision.h"
#include "settings/config_file.h"
#include "settings/options.h"
#include "settings/table.h"
#include "train/loop/run_state.h"
#include "train/run/export_run.h"
#include "train/run/publish.h"
#include "train/solve/candidate_table.h"
#include "train/solve/frozen_network.h"
#include "train/solve/memory.h"
#include "train/solve/request.h"

namespace resnet {
namespace {

StoredSettings settings_to_record(TrainRequest request) {
  SettingList list = settings_of(request.config);
  return record_settings(list, asked_settings(list, request.derived));
}

class SolvedRun {
 public:
  SolvedRun(const SolveJob& job, Origin origin, RunFolder& folder, Backend& backend)
      : job_(job),
        data_(job.data),
        task_(task_of(job.config())),
        origin_(std::move(origin)),
        folder_(folder),
        backend_(backend),
        goes_on_(origin_.kind == Origin::Kind::Resumed),
        settings_(settings_to_record(job.request)),
        state_(goes_on_ ? decode_run_state(origin_.checkpoint) : RunState()) {}

  TrainResult run(const StepRunner& take_steps) {
    const std::optional<ExportConfig> exported = export_config_of(job_.config());
    if (exported) require_writable_folder(export_options(*exported).export_dir);
    if (goes_on_) take_runs_model();
    const bool is_unchanged = goes_on_ && origin_.changes.empty() &&
                              decode_run_state(origin_.checkpoint).data_fingerprint == data_.fingerprint &&
                              (job_.has_validation() || origin_.checkpoint.out_of_fold);
    // Both stop at data that cannot be learnt, before anything is fetched or written.
    task_.readout_for(data_.train, data_.class_names);
    if (task_.remembers()) require_enough_to_remember(job_);
    folder_.claim();
    if (checkpoint_steps(folder_.path()).empty()) write_settings();
    announce();
    job_.monitor.tell(&Observer::on_start,
                      StartReport{goes_on_, state_.step, state_.step + (is_unchanged ? 0 : 1), 0,
                                  data_.train.size(), data_.validation.size()});
    Checkpoint model = is_unchanged ? earlier_model() : make_model(take_steps);
    const Metrics scores = score(model);
    if (!is_unchanged) save(model, scores);
    declare_model(folder_.path(), model.step);
    job_.monitor.tell(&Observer::on_evaluation, scores);

    result_.step = model.step;
    result_.train_loss = state_.train_loss;
    result_.evaluation = static_cast<const Evaluation&>(scores);
    result_.dtype = job_.config().dtype.value();
    result_.checkpoint_path = model.path;
    if (job_.config().fine_tune) result_.classifier_top1 = task_.headline().of(scores);
    result_.report_path = report(model, scores);
    if (exported) result_.export_path = write_export(model, export_options(*exported));
    return std::move(result_);
  }

 private:
  void announce() const {
    const char* other = job_.has_validation() ? "validation" : "test";
    notice("Data: {}, {} training{} images {}.", data_.kind, data_.train.size(),
           data_.validation.empty() ? "" : fmt::format(" and {} {}", data_.validation.size(), other),
           describe_targets(data_));
    if (!job_.has_validation())
      notice("There is no validation split, so the training images are cross-validated.");
  }

  void write_settings() const {
    TrainConfig config = job_.config();
    SettingList list = settings_of(config);
    folder_.write_settings(format_config(settings_, list));
  }

  /// Calibrating an earlier step has made that the model, and it may be of other images than the newest.
  void take_runs_model() {
    if (const int64_t step = origin_.declared_model.value_or(state_.step); step != state_.step)
      origin_.checkpoint = open_checkpoint(folder_.path(), std::to_string(step));
  }

  Checkpoint earlier_model() {
    notice("The training images and the settings are as they were, so the model stays as it is.");
    state_.train_loss = decode_run_state(origin_.checkpoint).train_loss;
    return std::move(origin_.checkpoint);
  }

  Checkpoint make_model(const StepRunner& take_steps) {
    if (goes_on_) {
      notice("The {} changed, so the {} again. Step {} is kept{}.",
             origin_.changes.empty() ? "images or their labels have" : "settings have",
             task_.remembers() ? "memory is made" : "classifier is solved", origin_.checkpoint.step,
             origin_.checkpoint.calibration.is_empty()
                 ? ""
                 : " with its calibration, which the new one will lack");
    }
    Solution solution = task_.remembers()                          ? remember_images()
                        : job_.config().pretrained == kAutoWeights ? choose(take_steps)
                                                                   : solve_on(job_, named_weights());
    const Candidate& chosen = *std::ranges::find(solution.candidates, true, &Candidate::chosen);
    notice("Model: {} with {} parameters, in {} on {}: {}.", describe_model(solution.model),
           parameter_count(solution.model.inference), compute_type_name(job_.config().dtype.value()),
           backend_.description(), describe(chosen));
    // Folds cannot hide an image from a body that was trained on it.
    const std::vector<bool> seen = trained_earlier(data_.train.keys, parse_provenance(data_.record).earlier);
    if (!job_.has_validation() && std::ranges::count(seen, true) > 0)
      solution.model.chosen_on = unordered_fingerprint(data_.train);
    result_.candidates = std::move(solution.candidates);
    state_.train_loss = solution.train_loss;
    solution.model.step = state_.step + 1;
    solution.model.path = checkpoint_path(folder_.path(), solution.model.step);
    return std::move(solution.model);
  }

  /// A run that goes on has them in its checkpoint.
  Checkpoint named_weights() {
    Checkpoint weights = std::move(origin_.checkpoint);
    if (goes_on_) {
      weights.preprocessing = parse_preprocessing(weights.progress.at(kWeightsPreprocessingKey));
    } else {
      state_.pretrained_digest = weights_sha256(weights);
    }
    return weights;
  }

  /// A run that goes on has only the early layers of its network, and so loads that again.
  Solution remember_images() {
    const std::string asked = job_.config().pretrained.value();
    if (asked != kAutoWeights) {
      Checkpoint weights =
          goes_on_ ? open_model({.pretrained = asked}, job_.monitor) : std::move(origin_.checkpoint);
      state_.pretrained_digest = weights_sha256(weights);
      return remember(job_, asked, std::move(weights));
    }
    const std::string name = network_for_patches();
    Solution solution = remember(job_, name, load_body(name, download_watcher(job_.monitor)));
    solution.model.progress[kChosenNetworkKey] = name;
    return solution;
  }

  Solution choose(const StepRunner& take_steps) {
    const std::string used_before = std::exchange(origin_.checkpoint, {}).progress[kChosenNetworkKey];
    const std::vector<Offer> offers = offers_for(job_, backend_, used_before);
    Solution solution = solve_on_best(job_, offers);
    announce_candidates(solution.candidates, task_.headline());
    result_.classifier_top1 = try_training_further(job_, offers, began_, take_steps, solution);
    return solution;
  }

  Metrics score(const Checkpoint& model) {
    const std::unique_ptr<Backend> backend = open_device(device_options(job_.config(), job_.host));
    std::optional<ModelPass> pass;
    const auto score_images = [&](const DataSplit& images) {
      if (!pass) pass.emplace(model, *backend, job_.config().loader_threads.value_or(0), job_.monitor);
      return pass->score(model, model.scored_dtype, images, model.preprocessing, job_.config().custom);
    };
    Metrics scores = data_.validation.empty() ? score_out_of_fold(model, data_.train, job_.config().custom)
                                              : score_images(data_.validation);
    scores.optimistic |= deciding_splits(model).contains(unordered_fingerprint(scored_images()));
    DataSplit test = data_.test;
    if (model.chosen_on) leave_out_shared(test, data_.validation);
    try {
      if (!test.empty()) result_.test_evaluation = static_cast<const Evaluation&>(score_images(test));
    } catch (const Error& error) {
      warn("The test images have no score: {}.", error.what());
    }
    return scores;
  }

  const DataSplit& scored_images() const { return data_.validation.empty() ? data_.train : data_.validation; }

  void save(Checkpoint& model, const Metrics& scores) {
    // Only now, so that a run which fails has cost no earlier one.
    if (job_.config().clean.value_or(false)) folder_.clean();
    folder_.set_aside_after(state_.step);
    state_.step = state_.total_steps = state_.model_step = state_.evaluated_step = state_.best_step =
        model.step;
    state_.finished = true;
    state_.train_seconds = seconds_since(began_);
    state_.data_fingerprint = data_.fingerprint;
    state_.data_examples = data_.train.size();
    state_.validation_fingerprint = unordered_fingerprint(data_.validation);
    state_.evaluated_headline = task_.headline().of(scores).value_or(NAN);
    state_.results.push_back(result_row(model.step, state_.train_seconds, scores));
    model.progress.merge(encode(state_));
    model.settings = settings_.values;
    model.derived_settings = settings_.derived;

    folder_.require_held();
    write_checkpoint(model.path, model, model.inference.variables(),
                     [&](const std::string& name) { return model.tensors.at(name); });
    write_settings();
    folder_.write_results(state_.results);
    remove_trial(folder_.path());
  }

  std::string report(const Checkpoint& model, const Metrics& scores) const {
    const TrainConfig& config = job_.config();
    Facts facts = {
        {"Data", fmt::format("{} ({}): {} training images {}", describe_source(config, config.custom),
                             data_.kind, data_.train.size(), describe_targets(data_))}};
    if (model.progress.contains(kChosenNetworkKey))
      facts.emplace_back("Chosen", model.progress.at(kChosenNetworkKey));
    return publish_result(folder_,
                          {.title = folder_.path(),
                           .model = model,
                           .examples = scored_images(),
                           .facts = facts,
                           .training = data_.train},
                          scores);
  }

  const Clock::time_point began_ = Clock::now();
  const SolveJob& job_;
  const Dataset& data_;
  const Task& task_;
  Origin origin_;
  RunFolder& folder_;
  Backend& backend_;
  const bool goes_on_;
  const StoredSettings settings_;
  RunState state_;
  TrainResult result_;
};

}  // namespace

StartingRecord record_before_solving(const Origin& origin) {
  if (origin.kind != Origin::Kind::Resumed) return {origin.checkpoint.data_record};
  const std::vector<TrainedImages> earlier = parse_provenance(origin.checkpoint.data_record).earlier;
  return {earlier.empty() ? "" : serialize_provenance({.earlier = earlier})};
}

bool suits_solving(const SolveJob& job, const Origin& origin, const Backend& backend) {
  if (task_of(job.config()).remembers()) return true;
  const bool asks_to_choose = job.config().pretrained || job.config().max_model_mb || job.config().classes;
  if (origin.kind == Origin::Kind::Scratch) return !job.data.is_benchmark || asks_to_choose;
  const Plan plan = plan_on_features(job, origin.kind, origin.checkpoint, {}, facts_of(backend));
  return plan.new_classifier && has_linear_classifier(plan.info.inference) &&
         job.data.train.size() <= kMostImagesSolved;
}

TrainResult run_solving(const SolveJob& job, Origin origin, RunFolder& folder, Backend& backend,
                        const StepRunner& take_steps) {
  return SolvedRun(job, std::move(origin), folder, backend).run(take_steps);
}

}  // namespace resnet
