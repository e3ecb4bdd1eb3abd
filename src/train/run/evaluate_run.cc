#include "train/run/evaluate_run.h"

#include <algorithm>

#include "core/error.h"
#include "core/notice.h"
#include "core/shape.h"
#include "graph/serialize.h"
#include "io/file.h"
#include "models/family.h"
#include "train/config/batches.h"
#include "train/config/options.h"
#include "train/config/table.h"
#include "train/loop/run_state.h"
#include "train/report/summary.h"
#include "train/run/open_model.h"

namespace resnet {
namespace {

constexpr const char* kDataSources[] = {"data_dir",          "train_data_path", "eval_data_path",
                                        "train_csv",         "validation_csv",  "use_synthetic_data",
                                        "bigtable_instance", "test_csv"};

/// Whether every source that is named is the one that the model's run had.
bool names_own_data(SettingList& list, const Checkpoint& model) {
  return std::ranges::all_of(kDataSources, [&](const char* name) {
    const std::optional<std::string> given = list[name].text();
    if (!given) return true;
    const auto stored = model.settings.find(name);
    if (stored == model.settings.end()) return false;
    return given == stored->second || canonical_path(*given) == canonical_path(stored->second);
  });
}

void require_writable_report(const std::string& path) {
  if (is_folder(path)) fail_usage("--report {} is a folder; name a file, such as report.html", path);
  require_writable_folder(parent_path(path));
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
  if (config_.report) require_writable_report(*config_.report);
}

// With no data named, the run's own.
void CheckpointScorer::take_settings_of_run(const Checkpoint& model) {
  SettingList list = settings_of(config_);
  const auto take = [&](Setting& setting) {
    const auto stored = model.settings.find(setting.name());
    if (!setting.given() && stored != model.settings.end()) setting.set(stored->second);
  };
  for (const std::string& name : host_.omitted_options) take(list[name]);
  if (std::ranges::any_of(kDataSources, [&](const char* name) { return list[name].given(); })) return;
  if (model.settings.empty() && !config_.custom.input)
    fail_usage("--data_dir is required: the images to score the model on");
  SettingList data;
  add_data_settings(data, config_);
  for (Setting& setting : data) take(setting);
}

void CheckpointScorer::prepare(const Checkpoint& model) {
  constexpr int64_t kUsualBatchOnReplica = 128;
  take_settings_of_run(model);
  complete_from_environment(config_);
  DataOptions options = data_options(config_, config_.custom);
  if (const ImageShape shape = model.preprocessing.shape(); shape.height == shape.width)
    options.image_size = shape.height;
  options.index_dir = config_.model_dir.value_or("");
  SettingList list = settings_of(config_);
  split_ = open_evaluation_data(options, {model.classes, model.data_record, names_own_data(list, model)},
                                config_.split.value_or(Split::Validation));

  pass_.reset();
  backend_ = open_device(device_options(config_, host_));
  notice("Scoring {} at step {} on {} images, on {}.", describe_model(model), model.step, split_.size(),
         backend_->description());
  const DType dtype = config_.dtype.value_or(DType::F32);
  notice_if_not_faster(*backend_, dtype);
  const DeviceFacts device = facts_of(*backend_);
  const int64_t wanted =
      std::min<int64_t>(split_.size(), config_.batch_size.value_or(kUsualBatchOnReplica * device.replicas));
  const int64_t size =
      std::min(ceil_div(wanted, device.replicas), comfortable_batch_size(model.inference, device));
  const Views views = config_.tta.value_or(false) ? test_time_views(model) : Views();
  pass_ = std::make_unique<ForwardPass>(*backend_, model.inference, kLogitsOutput, size, dtype, views);
}

Evaluation CheckpointScorer::score(Checkpoint& model) {
  if (std::string graph = serialize(model.inference);
      graph != prepared_graph_ || model.classes != prepared_classes_) {
    prepare(model);
    prepared_graph_ = std::move(graph);
    prepared_classes_ = model.classes;
  }
  Group& group = *host_.group;
  if (group.size() > 1) {
    group.require_agreement({{"the weights' digest", weights_sha256(model)},
                             {"the data's fingerprint", split_.fingerprint},
                             {"the batch size", std::to_string(pass_->batch_size())},
                             {"--tta", config_.tta.value_or(false) ? "true" : "false"},
                             {"--dtype", compute_type_name(config_.dtype.value_or(DType::F32))}});
  }
  for (const Variable& variable : model.inference.variables())
    backend_->set_variable(variable.name, model.tensors.at(variable.name));
  model.tensors.clear();

  if (config_.pixel_range) model.preprocessing.pixel_rules.range = pixel_range_from(*config_.pixel_range);
  const BatchSource batches =
      single_pass(split_, {model.preprocessing, pass_->batch_size(), config_.loader_threads.value_or(0),
                           group.rank(), group.size()});
  Metrics metrics = score_split(*pass_, batches, split_, model, config_.custom, monitor_);
  metrics.step = model.step;
  metrics.synthetic |= config_.use_synthetic_data.value_or(false);
  if (config_.report && group.leads()) {
    Facts facts;
    if (config_.tta.value_or(false)) facts.emplace_back("Scored on", "the mean of several views (--tta)");
    write_file(*config_.report,
               evaluation_report(model.path, model, metrics, split_, decode_run_state(model).curves, facts));
  }
  monitor_.tell(&Observer::on_evaluation, metrics);
  return static_cast<const Evaluation&>(metrics);
}

Evaluation run_evaluation(const EvaluateConfig& config, const Host& host) {
  CheckpointScorer scorer(config, host);
  Checkpoint model = open_model(
      {config.model_dir, config.pretrained, config.checkpoint, config.test_input_size}, scorer.monitor());
  require_classifier(model);
  return scorer.score(model);
}

}  // namespace resnet
