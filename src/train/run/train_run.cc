#include "train/run/train_run.h"

#include <cmath>

#include "checkpoint/model_dir.h"
#include "core/notice.h"
#include "core/repeats.h"
#include "data/classes.h"
#include "runtime/precision.h"
#include "settings/config_file.h"
#include "settings/options.h"
#include "settings/table.h"
#include "train/loop/loop.h"
#include "train/loop/stopping.h"
#include "train/probe/safe_defaults.h"
#include "train/run/device_check.h"
#include "train/run/export_run.h"
#include "train/run/origin.h"
#include "train/run/pixel_warnings.h"
#include "train/run/publish.h"
#include "train/run/time_budget.h"
#include "train/run/training_pictures.h"
#include "train/solve/request.h"
#include "train/solve/solved_run.h"

namespace resnet {
namespace {

// Paths may differ between hosts, so what they lead to is compared instead.
void require_same_run(TrainConfig config, const Origin& origin, Group& group) {
  if (group.size() == 1) return;
  SettingList list = settings_of(config);
  list.fill_defaults();
  std::map<std::string, std::string> facts;
  for (const Setting& setting : list) {
    const std::string& name = setting.name();
    const bool shapes_run =
        setting.spec().rerun != Rerun::Forgets || name == "max_train_steps" || name == "mode";
    const bool is_place =
        setting.spec().kind == Setting::Kind::Path || setting.spec().output || name == "pretrained";
    if (shapes_run && !is_place) facts["--" + name] = setting.text().value_or("");
  }
  if (origin.kind != Origin::Kind::Scratch) {
    facts["the starting point"] =
        fmt::format("step {} ({:.12})", origin.checkpoint.step, weights_sha256(origin.checkpoint));
  }
  group.require_agreement(facts);
}

/// For a request that names no type. Nothing means auto.
std::optional<DType> default_dtype(const TrainRequest& request, bool resumed) {
  if (resumed) return DType::F32;  // it would have inherited any other
  // A threshold must be set in the type that later gives the scores.
  if (task_of(request.config).remembers()) return DType::F32;
  if (request.asks_for_auto_dtype || !request.config.recipe) return std::nullopt;
  return recipe_named(*request.config.recipe).defaults.dtype;
}

void settle_dtype(TrainRequest& request, bool resumed, const Backend& backend) {
  std::optional<DType>& dtype = request.config.dtype;
  if (!dtype) {
    dtype = default_dtype(request, resumed);
    request.derived.insert("dtype");
  }
  if (resumed && dtype == DType::BF16 && request.derived.contains("dtype"))
    notice("Computing in bf16, which the run began in; --dtype fp32 --allow_changes gives float32.");
  dtype = choose_dtype(dtype, backend);
}

HoldOut hold_out_for(const TrainConfig& config) {
  if (config.recipe && recipe_named(*config.recipe).trains_on_everything) return HoldOut::OnRequest;
  const bool may_fall_back =
      config.pretrained && !config.fine_tune.value_or(false) && config.fallback.value_or(true);
  const bool compares_steps = may_fall_back || config.best_metric || config.early_stopping_patience > 0;
  return compares_steps ? HoldOut::Always : HoldOut::UnlessBenchmark;
}

// Rank 0 indexes remote data first, so that the others find its index in the run's folder.
Dataset open_data(const TrainConfig& config, const Origin& origin, Group& group) {
  DataOptions options = data_options(config, config.custom);
  options.image_size = config.image_size;
  options.index_dir = config.model_dir.value();
  options.writes_index = group.leads();
  group.require_agreement({{"whether the data is remote", options.is_remote() ? "yes" : "no"}});
  if (options.is_remote() && !group.leads()) group.meet();
  Dataset dataset = open_training_data(options,
                                       {origin.checkpoint.data_record, origin.kind == Origin::Kind::Resumed,
                                        decode_run_state(origin.checkpoint).data_fingerprint},
                                       hold_out_for(config));
  if (options.is_remote() && group.leads()) group.meet();
  group.require_agreement({{"the training data's fingerprint", dataset.fingerprint},
                           {"the validation data's fingerprint", dataset.validation.fingerprint}});
  return dataset;
}

void announce(const Plan& plan, Origin::Kind origin, const Backend& backend) {
  const Dataset& data = plan.dataset;
  notice("Data: {}, {} training and {} validation images {}.{}", data.kind, data.train.size(),
         data.validation.size(), describe_targets(data),
         data.synthetic ? " It is synthetic: scores mean nothing." : "");
  if (plan.ends_with_test) {
    notice("The {} test images are scored once at the end, and have no say in the run.", data.test.size());
  } else if (data.result_split == Split::Test) {
    notice("The {} test images give the result, and have no say in the run.", data.test.size());
  } else if (!data.test.empty()) {
    notice("The {} test images are kept for `resnet eval --split test`.", data.test.size());
  }
  const ImageShape shape = plan.phases.back().training.shape();
  const char* start = plan.new_classifier
                          ? " The body is pretrained, and the classifier new."
                          : " It is pretrained, and keeps its classifier since the classes match.";
  notice("Model: {} with {} parameters, on {}x{} images.{}", describe_model(plan.info),
         parameter_count(plan.info.inference), shape.height, shape.width,
         origin == Origin::Kind::Pretrained ? start : "");
  const int64_t micro_batches = plan.batch_size / plan.micro_batch_size;
  const int ranks = backend.group().size();
  notice("Recipe {}: {} steps ({:.4g} epochs) of {} images{}, in {} on {}{}.", plan.recipe, plan.total_steps,
         static_cast<double>(plan.total_steps) / plan.steps_per_epoch, plan.batch_size,
         micro_batches > 1 ? fmt::format(" as {} micro-batches of {}", micro_batches, plan.micro_batch_size)
                           : "",
         compute_type_name(plan.step.dtype), backend.description(),
         ranks > 1 ? fmt::format(" in each of {} ranks", ranks) : "");
}

/// What the report must say for its score to be read rightly.
Facts facts_of_run(const TrainConfig& config, const Plan& plan, const RunState& state,
                   const CheckpointInfo& model) {
  const Dataset& data = plan.dataset;
  Facts facts = {{"Data", fmt::format("{} ({}): {} training and {} validation images {}",
                                      describe_source(config, config.custom), data.kind, data.train.size(),
                                      data.validation.size(), describe_targets(data))}};
  if (plan.ends_with_views && model.step == plan.total_steps)
    facts.emplace_back("Scored with",
                       "several views of each image, as by --tta; the earlier points have one");
  if (state.starting_headline)
    facts.emplace_back("Classifier alone", plan.task->headline().describe(*state.starting_headline));
  if (leaves_best_step(plan, state) && model.step == state.best_step) {
    facts.emplace_back("Chosen by", fmt::format("the validation split, over the last step's {}",
                                                plan.criterion->describe(state.evaluated_score)));
  } else if (state.starting_score && model.step >= plan.total_steps) {
    facts.emplace_back("Chosen by",
                       "the validation split, on which the last step is no worse than the classifier alone");
  }
  if (data.result_split != Split::Validation) facts.emplace_back("Curves", "of the validation split");
  return facts;
}

/// All that can be trained on is, unless the weights have seen some of it, which folds could not keep apart.
Dataset open_data_for_solving(const TrainConfig& config, const Origin& origin) {
  DataOptions options = data_options(config, config.custom);
  options.image_size = config.image_size;
  options.index_dir = config.model_dir.value();
  options.writes_index = true;
  const StartingRecord start = record_before_solving(origin);
  if (start.text.empty()) options.config.validation_fraction = config.validation_fraction.value_or(0);
  return open_training_data(options, start, HoldOut::OnRequest);
}

/// One call of `run_training`.
class TrainingRun {
 public:
  TrainingRun(TrainRequest request, const Host& host)
      : request_(std::move(request)),
        config_(request_.config),
        host_(host),
        group_(*host.group),
        monitor_(host),
        scope_(monitor_.context(config_.cache_dir)),
        backend_(open_device(device_options(config_, host))),
        folder_(config_.model_dir.value(), /*locks=*/group_.leads()) {}

  /// `data`, if given, takes the place of what the request names.
  TrainResult run(std::optional<Dataset> data = {}) {
    group_.meet();
    Origin origin = find_origin(request_, host_, monitor_);
    const bool solves = !data && may_solve(config_, origin, group_.size());
    if (config_.pretrained == kNoWeights) config_.pretrained.reset();
    complete_from_environment(config_);
    settle_dtype(request_, origin.kind == Origin::Kind::Resumed, *backend_);
    require_same_run(config_, origin, group_);
    if (!data) {
      const ContextScope once(without_repeats(current_context()));
      if (solves) data = open_data_for_solving(config_, origin);
      if (data && is_for_solving(*data, origin)) return solve(*data, std::move(origin));
      data = open_data(config_, origin, group_);
    }
    return take_steps(std::move(*data), std::move(origin));
  }

 private:
  bool is_for_solving(const Dataset& data, const Origin& origin) const {
    return origin.kind == Origin::Kind::Resumed ||
           suits_solving({request_, data, host_, monitor_}, origin, *backend_);
  }

  TrainResult solve(const Dataset& data, Origin origin) {
    const ContextScope every_line(monitor_.context(config_.cache_dir));
    if (!config_.pretrained) {
      config_.pretrained = kAutoWeights;
      request_.derived.insert("pretrained");
    }
    settle_pixel_rules(request_, data, origin, group_);
    const auto run_steps = [&](TrainRequest request, Dataset part) {
      return TrainingRun(std::move(request), host_).run(std::move(part));
    };
    return run_solving({request_, data, host_, monitor_}, std::move(origin), folder_, *backend_, run_steps);
  }

  TrainResult take_steps(Dataset data, Origin origin) {
    const Origin::Kind kind = origin.kind;
    const Plan plan = make_plan(std::move(data), origin);
    TrainingLoop loop(plan, std::move(origin), *backend_, folder_, monitor_);
    check_device(plan, config_, *backend_);
    const bool resumed = kind == Origin::Kind::Resumed;
    if (group_.leads()) claim_folder(plan, /*complete=*/resumed && loop.state().step >= plan.total_steps);
    announce(plan, kind, *backend_);
    if (group_.leads() && !resumed) warn_about_pixels(plan);
    monitor_.tell(&Observer::on_start,
                  StartReport{resumed, loop.state().step, plan.total_steps, plan.batch_size,
                              plan.dataset.train.size(), plan.dataset.validation.size()});
    TrainResult result = {.synthetic = plan.dataset.synthetic, .dtype = plan.step.dtype};
    std::optional<Metrics> scores;
    try {
      scores = loop.run();
      if (const std::optional<Metrics> test = loop.score_test())
        result.test_evaluation = static_cast<const Evaluation&>(*test);
    } catch (const Interrupted&) {
      result.stopped = true;
    }
    result.step = result.stopped ? loop.state().step : loop.model_step();
    result.train_loss = loop.state().step == 0 ? NAN : loop.state().train_loss;
    result.classifier_top1 = plan.step.classifier_only && scores ? plan.task->headline().of(*scores)
                                                                 : loop.state().starting_headline;
    if (scores) result.evaluation = static_cast<const Evaluation&>(*scores);
    if (group_.leads() && loop.saved_step() >= 0)
      result.checkpoint_path = checkpoint_path(folder_.path(), result.step);
    if (group_.leads() && !result.stopped) publish(result, plan, scores, loop.state());
    group_.meet();
    return result;
  }

  Plan make_plan(Dataset dataset, const Origin& origin) {
    settle_pixel_rules(request_, dataset, origin, group_);
    settle_safe_defaults(request_, dataset, origin, group_);
    monitor_.poll();
    const bool has_length = config_.train_epochs || config_.train_steps;
    if (config_.time_budget && !has_length) fit_time_budget(request_, dataset, origin, *backend_, began_);
    if (config_.time_budget && has_length)
      notice("--time_budget has no effect, since the run's length is already set.");
    Plan plan = resolve(request_, std::move(dataset), origin, facts_of(*backend_));
    if (plan.ends_with_test)
      group_.require_agreement({{"the test data's fingerprint", plan.dataset.test.fingerprint}});
    for (const std::string& note : plan.notes) post_notice(note);
    return plan;
  }

  /// A run that is `complete` keeps the settings that it ended with.
  void claim_folder(const Plan& plan, bool complete) {
    if (const auto exported = export_config_of(config_))
      require_exportable(plan.info, export_options(*exported));
    folder_.claim();
    if (config_.clean.value_or(false)) folder_.clean();
    if (complete) return;
    SettingList list = settings_of(config_);
    folder_.write_settings(format_config(stored_settings(plan.info), list));
  }

  /// Writes the report and the export.
  void publish(TrainResult& result, const Plan& plan, const std::optional<Metrics>& scores,
               const RunState& state) {
    folder_.require_in_place();
    const std::optional<ExportConfig> exported = export_config_of(config_);
    if (!scores && !exported) return;
    const Checkpoint model = read_checkpoint(result.checkpoint_path);
    if (scores) {
      const ReportSubject subject = {.title = folder_.path(),
                                     .model = model,
                                     .examples = plan.dataset[plan.dataset.result_split],
                                     .curves = state.curves,
                                     .facts = facts_of_run(config_, plan, state, model),
                                     .training_images = training_pictures(plan),
                                     .training = plan.dataset.train};
      result.report_path = publish_result(folder_, subject, *scores);
    }
    if (exported) result.export_path = write_export(model, export_options(*exported));
  }

  const Clock::time_point began_ = Clock::now();
  TrainRequest request_;
  TrainConfig& config_;
  const Host& host_;
  Group& group_;
  Monitor monitor_;
  ContextScope scope_;
  std::unique_ptr<Backend> backend_;
  RunFolder folder_;
};

}  // namespace

TrainResult run_training(TrainRequest request, const Host& host) {
  validate_request(request);
  const std::string folder = request.config.model_dir.value();
  TrainResult result;
  try {
    result = TrainingRun(std::move(request), host).run();
  } catch (const Interrupted&) {
    result = {.train_loss = NAN, .stopped = true};  // before the run had begun
  }
  result.model_dir = folder;
  return result;
}

}  // namespace resnet
