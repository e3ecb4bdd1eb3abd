#include "inspect/calibrate/calibrate_run.h"

#include <algorithm>

#include "core/error.h"
#include "core/notice.h"
#include "core/repeats.h"
#include "data/classes.h"
#include "inspect/calibrate/familiarity.h"
#include "inspect/calibrate/held_checkpoint.h"
#include "inspect/calibrate/temperature.h"
#include "report/summary.h"
#include "runtime/open_model.h"
#include "runtime/passes/scoring.h"
#include "runtime/precision.h"
#include "runtime/predictor.h"
#include "settings/model_data.h"
#include "settings/options.h"
#include "tasks/classes/thresholds.h"

namespace resnet {
namespace {

/// Null if the model's task decides by none.
const ThresholdTask* threshold_task_of(const Checkpoint& model) {
  return dynamic_cast<const ThresholdTask*>(&task_named(model.task));
}

Goals goals_by_class(const CalibrateConfig& config, const Checkpoint& model) {
  if (threshold_task_of(model) == nullptr) {
    if (config.unknown && config.recall.empty() && config.precision.empty()) return {};
    fail_usage(
        "--task {} has no classes, so `calibrate` can give it only a rule for unknown images, with --unknown",
        model.task);
  }
  const ClassPositions positions(model.classes);
  Goals goals;
  const auto add = [&](const ClassGoal& asked, std::optional<double> Goal::* measure) {
    const int index = positions.of(class_name(asked.name));
    if (index < 0)
      fail_usage("the model has no class '{}'; its classes are {}", asked.name, quote_some(model.classes));
    const auto entry = std::ranges::find(goals, index, &Goals::value_type::first);
    Goal& goal = entry != goals.end() ? entry->second : goals.emplace_back(index, Goal()).second;
    if (goal.*measure) fail_usage("'{}' is given two values; keep one", asked.name);
    goal.*measure = asked.share;
  };
  for (const ClassGoal& asked : config.recall) add(asked, &Goal::recall);
  for (const ClassGoal& asked : config.precision) add(asked, &Goal::precision);
  threshold_task_of(model)->require_possible(goals, model.classes.size());
  return goals;
}

/// They spare a lone test split, unless that has the only defects, as in MVTec's layout.
std::optional<DataSplit> cross_validated_images(const ModelData& data, const Checkpoint& model) {
  std::optional<DataSplit> images = data.open_cross_validated(model, Split::Validation);
  const bool lack_defects = images && model.readout.alarm && class_counts(*images, 1)[0] == 0;
  return lack_defects ? data.open_cross_validated(model, std::nullopt) : images;
}

class Calibrator {
 public:
  /// Fills in the model's calibration, which must hold only its type so far.
  Calibrator(Checkpoint& model, const ModelPass& pass, Preprocessing preprocessing)
      : model_(model),
        task_(threshold_task_of(model)),
        pass_(pass),
        preprocessing_(std::move(preprocessing)) {}

  void take_references(const DataSplit& train, int threads) {
    training_.emplace(model_, pass_, preprocessing_, train, threads);
    model_.calibration.unknown = {.references = training_->references(), .neighbours = 1};
  }

  /// Rows like those of `scores_of`, for the training images.
  OutputRows out_of_fold_scores() const {
    const OutOfFoldAnswers& answers = model_.out_of_fold.value();
    const std::vector<float> familiarities =
        training_ ? training_->out_of_fold_familiarities() : std::vector<float>();
    const int64_t width = std::ssize(model_.classes) + (training_ ? 1 : 0);
    OutputRows scores = {Matrix(std::ssize(answers.examples), width, "the logits"), answers.examples};
    for (int64_t row = 0; row < scores.rows.rows(); ++row) {
      std::ranges::copy(row_of(answers.logits, row), scores.rows[row].begin());
      if (training_) scores.rows[row].back() = familiarities.at(answers.examples[row]);
    }
    return scores;
  }

  /// Call it before `fit`, so that the logits are the model's own.
  OutputRows scores_of(const DataSplit& split) const {
    return pass_.run(scoring_graph(model_, model_.calibration.dtype), kScoresOutput, split, preprocessing_,
                     "Evaluating");
  }

  void fit(const OutputRows& scores, const DataSplit& split, const Goals& goals,
           std::optional<double> unknown_share) {
    Calibration& calibration = model_.calibration;
    if (const auto* task = dynamic_cast<const ClassTask*>(task_))
      calibration.temperature = temperature_for(*task, scores, split);
    const auto values = [&](int64_t row) {
      const std::vector<float> scaled = with_temperature(scores.rows[row], calibration.temperature);
      return task_->thresholded_values(std::span(scaled).first(model_.classes.size()));
    };
    if (task_ != nullptr)
      calibration.thresholds =
          task_->thresholds_for(goals, {subset(split, scores.examples), model_.classes, values});
    if (!unknown_share) return;
    std::vector<float> familiarities(scores.rows.rows());
    for (int64_t row = 0; row < scores.rows.rows(); ++row) familiarities[row] = scores.rows[row].back();
    calibration.unknown.value().least_familiarity = fit_lower_limit(std::move(familiarities), *unknown_share);
  }

  Evaluation evaluate(const OutputRows& scores, const DataSplit& split,
                      const Calibration& calibration) const {
    const CheckpointInfo model = {.classes = model_.classes,
                                  .task = model_.task,
                                  .readout = model_.readout,
                                  .calibration = calibration};
    SplitScorer scorer(split, model, {});
    for (int64_t row = 0; row < scores.rows.rows(); ++row)
      scorer.add(with_temperature(scores.rows[row], calibration.temperature), scores.examples[row]);
    Metrics metrics = scorer.result();
    metrics.step = model_.step;
    metrics.dtype = model_.calibration.dtype;
    metrics.cross_validated = split.role == Split::Train;  // nothing else scores those here
    metrics.optimistic |= unordered_fingerprint(split) == calibration.fitted_on && !calibration.is_empty();
    return static_cast<const Evaluation&>(metrics);
  }

 private:
  std::vector<float> with_temperature(std::span<const float> row, double temperature) const {
    std::vector<float> scaled(row.begin(), row.end());
    for (float& logit : std::span(scaled).first(model_.classes.size()))
      logit /= static_cast<float>(temperature);
    return scaled;
  }

  double temperature_for(const ClassTask& task, const OutputRows& scores, const DataSplit& split) const {
    constexpr int64_t kFewestImages = 20;
    const Evaluation before = evaluate(scores, split, {});
    if (before.examples < kFewestImages)
      fail(
          "too few examples to tell: calibrating needs at least {} validation images, and there are {}; add "
          "more",
          kFewestImages, before.examples);
    if (task.headline().of(before) < 1)
      return fit_temperature(task, scores, std::ssize(model_.classes), split);
    notice("The model makes no mistake on {}, which leaves nothing to fit a temperature to.",
           describe_examples(before));
    return 1;
  }

  Checkpoint& model_;
  const ThresholdTask* task_;
  const ModelPass& pass_;
  Preprocessing preprocessing_;
  std::optional<TrainingFeatures> training_;
};

}  // namespace

EvaluateConfig as_evaluation(const CalibrateConfig& config) {
  EvaluateConfig evaluation = {static_cast<const DataConfig&>(config),
                               static_cast<const DeviceConfig&>(config)};
  evaluation.model_dir = config.model_dir;
  evaluation.dtype = config.dtype;
  evaluation.custom = config.custom;
  return evaluation;
}

CalibrationResult run_calibration(const CalibrateConfig& config, const Host& host) {
  const Monitor monitor(host);
  const ContextScope scope(without_repeats(monitor.context(config.cache_dir)));
  require_one_source(config, config.custom);
  HeldCheckpoint held(config.model_dir.value(), config.checkpoint, monitor);
  Checkpoint& model = held.model();
  const Goals goals = goals_by_class(config, model);
  if (config.unknown) require_features(model, "--unknown");
  if (!model.calibration.is_empty())
    notice("This takes the place of the model's calibration ({}).", describe(model.calibration));

  EvaluateConfig source = as_evaluation(config);
  const ModelData data = find_model_data(source, model, host);
  const std::optional<DataSplit> cross_validated = cross_validated_images(data, model);
  if (cross_validated) {
    require_type_of_answers(config.dtype, model);
    notice(
        "The model was trained on all {} images, so it is calibrated on their answers from cross-validation.",
        cross_validated->size());
  }
  const DataSplit validation = cross_validated ? *cross_validated : data.open(Split::Validation);
  const bool fits_to_test = validation.role == Split::Test;
  if (fits_to_test)
    notice("The model was trained on the whole training split, so it is calibrated on the test split.");
  const DataSplit test = fits_to_test ? DataSplit() : open_any_test_data(data.options, data.model);
  DataSplit train;
  if (config.unknown) train = cross_validated ? *cross_validated : data.open(Split::Train);

  const std::unique_ptr<Backend> backend = open_device(device_options(config, host));
  model.calibration = {};  // first, so that the one being replaced has no say in the type
  model.calibration.dtype =
      cross_validated ? model.scored_dtype : choose_dtype(config.dtype, model, *backend);
  model.calibration.fitted_on = unordered_fingerprint(validation);
  const ModelPass pass(model, *backend, source.loader_threads.value_or(0), monitor);
  Calibrator calibrator(model, pass, preprocessing_for(data.options, model));
  if (config.unknown) calibrator.take_references(train, config.threads.value_or(0));
  const OutputRows validation_scores =
      cross_validated ? calibrator.out_of_fold_scores() : calibrator.scores_of(validation);
  const OutputRows test_scores = test.empty() ? OutputRows() : calibrator.scores_of(test);
  calibrator.fit(validation_scores, validation, goals, config.unknown);

  CalibrationResult result = {model.path, model.calibration};
  const auto compare = [&](Split which, const DataSplit& split, const OutputRows& scores) {
    result.scores.push_back({which, calibrator.evaluate(scores, split, {}),
                             calibrator.evaluate(scores, split, model.calibration)});
  };
  compare(Split::Validation, validation, validation_scores);
  if (!test.empty()) compare(Split::Test, test, test_scores);
  monitor.poll();
  held.store();
  held.make_runs_model();
  return result;
}

Removal remove_calibration(const CalibrateConfig& config, const Host& host) {
  const Monitor monitor(host);
  const ContextScope scope(monitor.context(config.cache_dir));
  HeldCheckpoint held(config.model_dir.value(), config.checkpoint, monitor);
  monitor.poll();
  const bool had_one = !std::exchange(held.model().calibration, {}).is_empty();
  if (had_one) held.store();
  return {held.model().path, had_one};
}

}  // namespace resnet
