#include "train/run/publish.h"

#include "checkpoint/model_dir.h"
#include "checkpoint/run_record.h"
#include "core/error.h"
#include "core/notice.h"
#include "features/model_pass.h"
#include "report/summary.h"
#include "runtime/device.h"
#include "runtime/passes/scoring.h"
#include "runtime/precision.h"
#include "settings/model_data.h"
#include "settings/options.h"
#include "train/loop/run_state.h"

namespace resnet {
namespace {

/// Through the feature store, where calibrating has just left the images' features.
Metrics score_images(const Checkpoint& model, const DataSplit& images, const DataOptions& data,
                     const EvaluateConfig& config, const Host& host) {
  const Monitor monitor(host);
  const std::unique_ptr<Backend> backend = open_device(device_options(config, host));
  const DType dtype = choose_dtype(config.dtype, model, *backend);
  return ModelPass(model, *backend, config.loader_threads.value_or(0), monitor)
      .score(model, dtype, images, preprocessing_for(data, model), {});
}

/// Empty if the data is other data, or no longer has them.
DataSplit training_images(const ModelData& data) {
  try {
    return data.model.is_on_own_data ? data.open(Split::Train) : DataSplit();
  } catch (const Error&) {
    return {};
  }
}

/// Returns its path, if there was one to write.
std::optional<std::string> rewrite_report(const std::string& checkpoint, EvaluateConfig& config,
                                          const Host& host) {
  const ContextScope quiet({.cache_dir = current_context().cache_dir});
  const RunFolder folder(parent_path(checkpoint));
  const std::optional<std::string> earlier = folder.read_report();
  if (!earlier) return std::nullopt;
  const Checkpoint model = open_checkpoint(folder.path());
  if (model.step != step_of_checkpoint(checkpoint)) return std::nullopt;

  const ModelData data = find_model_data(config, model, host);
  const bool was_of_test =
      recorded_result(folder.path(), model.step).value_or(RunResult()).scored_by == name_of(Split::Test);
  const std::optional<DataSplit> cross_validated =
      data.open_cross_validated(model, was_of_test ? std::nullopt : std::optional(Split::Validation));
  const DataSplit images = cross_validated ? *cross_validated : data.open(std::nullopt);
  const Metrics scores = cross_validated ? score_out_of_fold(model, images, {})
                                         : score_images(model, images, data.options, config, host);
  const ReportSubject subject = {.title = folder.path(),
                                 .model = model,
                                 .examples = images,
                                 .curves = decode_run_state(model).curves,
                                 .facts = {{"Data", describe_source(config, config.custom)}},
                                 .training = cross_validated ? images : training_images(data),
                                 .earlier_page = *earlier};
  return folder.write_report(evaluation_report(subject, scores));
}

}  // namespace

std::string publish_result(const RunFolder& folder, const ReportSubject& subject, const Metrics& scores) {
  folder.require_held();
  if (const Score headline = headline_score(scores); headline.value) {
    record_result(folder.path(), {.step = subject.model.step,
                                  .score = *headline.value,
                                  .interval = headline.interval,
                                  .examples = scores.examples,
                                  .scored_by = scored_by(scores),
                                  .fingerprint = unordered_fingerprint(subject.examples),
                                  .optimistic = scores.optimistic});
  }
  return folder.write_report(evaluation_report(subject, scores)).value_or("");
}

void refresh_report(const std::string& checkpoint, EvaluateConfig config, const Host& host) {
  if (!step_of_checkpoint(checkpoint)) return;
  const Monitor monitor(host);
  const ContextScope scope(monitor.context(config.cache_dir));
  try {
    if (const std::optional<std::string> path = rewrite_report(checkpoint, config, host))
      notice("{} shows the scores as they are now.", *path);
  } catch (const Error& error) {
    notice("The run's report still has the earlier scores: {}.", error.what());
  } catch (const Interrupted&) {
    notice("The run's report still has the earlier scores.");
  }
}

}  // namespace resnet
