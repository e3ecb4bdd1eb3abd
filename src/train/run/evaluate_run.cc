#include "train/run/evaluate_run.h"

#include <algorithm>

#include "core/error.h"
#include "core/notice.h"
#include "graph/serialize.h"
#include "io/file.h"
#include "models/family.h"
#include "report/html.h"
#include "report/run_report.h"
#include "report/summary.h"
#include "report/tables.h"
#include "runtime/open_model.h"
#include "runtime/passes/batch_size.h"
#include "runtime/precision.h"
#include "settings/model_data.h"
#include "settings/options.h"
#include "settings/table.h"
#include "train/loop/run_state.h"

namespace resnet {
namespace {

/// What a compiled program depends on, beside the weights.
std::string identity_of(const CheckpointInfo& model) {
  return serialize(model.inference) + serialize_calibration(model.calibration) +
         compute_type_name(model.scored_dtype);
}

void require_outputs(const EvaluateConfig& config) {
  std::set<std::string> places;
  for (const auto& [path, kind] : {std::pair(config.report, kReport),
                                   {config.predictions, kPredictionTable},
                                   {config.curves, kCurveTable}}) {
    if (!path) continue;
    require_output(*path, kind);
    if (!places.insert(canonical_path(*path)).second)
      fail_usage("two of --report, --predictions and --curves name one file, {}; give each its own", *path);
  }
}

}  // namespace

CheckpointScorer::CheckpointScorer(EvaluateConfig config, const Host& host)
    : config_(std::move(config)), host_(host), monitor_(host), scope_(monitor_.context(config_.cache_dir)) {
  SettingList list = settings_of(config_);
  list.validate();
  require_distinct_metrics(config_.custom);
  require_one_source(config_, config_.custom);
  for (const std::string& note : list.notes_on_unused()) post_notice(note);
  const bool names_only_test =
      config_.test_csv && !config_.data_dir && !config_.train_csv && !config_.validation_csv;
  if (!config_.split && names_only_test) config_.split = Split::Test;
  require_outputs(config_);
}

void CheckpointScorer::prepare(const Checkpoint& model) {
  split_ = find_model_data(config_, model, host_).open(config_.split);
  pass_.reset();
  backend_ = open_device(device_options(config_, host_));
  notice("Scoring {} at step {} on {} images, on {}.", describe_model(model), model.step, split_.size(),
         backend_->description());
  host_.group->meet();  // the data may take one rank far longer to open
  dtype_ = choose_dtype(config_.dtype, model, *backend_);
  const int64_t size =
      scoring_batch_size(model.inference, facts_of(*backend_), split_.size(), config_.batch_size);
  pass_ = std::make_unique<ForwardPass>(*backend_, scoring_graph(model, dtype_), kScoresOutput, size);
  if (config_.tta.value_or(false)) pass_->use_views(test_time_views(model));
}

void CheckpointScorer::write_report(const std::string& path, const Checkpoint& model,
                                    const Metrics& metrics) const {
  Facts facts = {{"Data", describe_source(config_, config_.custom)}};
  if (config_.tta.value_or(false)) facts.emplace_back("Views", "the mean of several (--tta)");
  write_output(path, kReport,
               evaluation_report({.title = model.path,
                                  .model = model,
                                  .examples = split_,
                                  .curves = decode_run_state(model).curves,
                                  .facts = facts},
                                 metrics));
}

bool CheckpointScorer::open_images(const Checkpoint& model) {
  if (config_.curves && !model.readout.scales.empty())
    fail_usage("--curves needs classes, and --task {} has none; --predictions has its answers", model.task);
  if (model.out_of_fold) {
    if (std::optional<DataSplit> train =
            find_model_data(config_, model, host_).open_cross_validated(model, config_.split)) {
      if (config_.tta.value_or(false)) refuse_for_stored_answers("--tta", model);
      require_type_of_answers(config_.dtype, model);
      split_ = std::move(*train);
      prepared_graph_.clear();
      return true;
    }
  }
  if (std::string graph = identity_of(model);
      graph != prepared_graph_ || model.classes != prepared_classes_) {
    prepare(model);
    prepared_graph_ = std::move(graph);
    prepared_classes_ = model.classes;
  }
  return false;
}

Metrics CheckpointScorer::recall_answers(const Checkpoint& model, const ForwardPass::Visitor& visit) const {
  notice("The model was trained on all {} images, so these are the scores of its cross-validation.",
         split_.size());
  if (model.calibration.unknown) notice("Only other images can show how many it calls unknown.");
  return score_out_of_fold(model, split_, config_.custom, visit);
}

Metrics CheckpointScorer::run_network(Checkpoint& model, const ForwardPass::Visitor& visit) {
  Group& group = *host_.group;
  if (group.size() > 1) {
    group.require_agreement({{"the weights' digest", weights_sha256(model)},
                             {"the data's fingerprint", split_.fingerprint},
                             {"the batch size", std::to_string(pass_->batch_size())},
                             {"--tta", config_.tta.value_or(false) ? "true" : "false"},
                             {"--dtype", compute_type_name(dtype_)}});
  }
  for (const Variable& variable : model.inference.variables())
    backend_->set_variable(variable.name, model.tensors.at(variable.name));
  if (!config_.report) model.tensors.clear();

  if (config_.pixel_range) model.preprocessing.pixel_rules.range = pixel_range_from(*config_.pixel_range);
  if (config_.bands) model.preprocessing.pixel_rules.bands = bands_from(config_.bands);
  const BatchSource batches =
      single_pass(split_, {model.preprocessing, pass_->batch_size(), config_.loader_threads.value_or(0),
                           group.rank(), group.size()});
  Metrics metrics = score_split(*pass_, batches, split_, model, config_.custom, monitor_, visit);
  metrics.step = model.step;
  metrics.dtype = dtype_;
  return metrics;
}

Evaluation CheckpointScorer::score(Checkpoint& model) {
  const bool is_cross_validated = open_images(model);
  const bool writes = host_.group->leads();
  const CheckpointInfo answering = is_cross_validated ? without_unknown_rule(model) : CheckpointInfo(model);
  std::optional<PredictionTable> predictions;
  if (config_.predictions && writes) predictions.emplace(*config_.predictions, answering, split_);
  const auto record = [&](std::span<const float> row, int64_t example) {
    if (predictions) predictions->add(ImageScores(answering, row), example);
  };
  Metrics metrics = is_cross_validated ? recall_answers(model, record) : run_network(model, record);
  metrics.synthetic |= config_.use_synthetic_data.value_or(false);
  const std::string shortfall = task_named(model.task).score_sheet(metrics).shortfall;
  if (!shortfall.empty()) notice("{}", shortfall);
  if (predictions) predictions->commit();
  if (config_.curves && writes) write_curve_table(*config_.curves, metrics);
  if (config_.report && writes) write_report(*config_.report, model, metrics);
  model.tensors.clear();
  monitor_.tell(&Observer::on_evaluation, metrics);
  return static_cast<const Evaluation&>(metrics);
}

Evaluation run_evaluation(const EvaluateConfig& config, const Host& host) {
  CheckpointScorer scorer(config, host);
  Checkpoint model = open_model(model_name_in(config), scorer.monitor(), ModelUse::Scoring);
  require_classifier(model);
  return scorer.score(model);
}

}  // namespace resnet
