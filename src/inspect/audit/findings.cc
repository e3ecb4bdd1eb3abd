#include "inspect/audit/findings.h"

#include <algorithm>
#include <cmath>

#include "core/notice.h"
#include "data/tools/pixel_range.h"
#include "features/linear/cross_validation.h"
#include "features/model_pass.h"
#include "features/whitening.h"
#include "graph/mixed_precision.h"
#include "runtime/open_model.h"
#include "runtime/precision.h"
#include "settings/options.h"
#include "tasks/classes/class_task.h"

namespace resnet {
namespace {

Split split_of(int64_t example, const Dataset& data) {
  if (example < data.train.size()) return Split::Train;
  return example < data.train.size() + data.validation.size() ? Split::Validation : Split::Test;
}

}  // namespace

std::vector<SuspectLabel> suspects_among(const LinearProblem& problem, const ClassTask& task,
                                         const Monitor& monitor) {
  constexpr double kPenalty = 0.1;  // so strong that the classifier does not learn wrong labels
  const DataSplit& examples = problem.examples;
  std::array<LinearModel, kFolds> models;
  for (int fold = 0; fold < kFolds; ++fold) {
    monitor.progress({"Checking the labels", fold * examples.size(), kFolds * examples.size()});
    models.at(fold) = fit_linear_model(problem, kPenalty, monitor, FoldSet().set(fold)).model;
  }
  std::vector<SuspectLabel> suspects;
  std::vector<float> logits(problem.outputs);
  for (int64_t row = 0; row < examples.size(); ++row) {
    models.at(problem.folds[row]).apply(problem.features[row], logits);
    const std::span<const int32_t> labels = examples.classes_of(row);
    std::vector<int32_t> answer = task.answer(logits, {});
    if (!std::ranges::equal(answer, labels))
      suspects.push_back({row, std::move(answer), std::exp(-task.loss(logits, labels))});
  }
  std::ranges::stable_sort(suspects, {}, &SuspectLabel::probability_of_label);
  return suspects;
}

Preprocessing as_for_fine_tuning(const Checkpoint& model, const CheckConfig& config, const Dataset& data) {
  Preprocessing preprocessing = model.preprocessing;
  const bool is_of_run = !model.settings.empty();
  if (config.resize_mode || !is_of_run)
    preprocessing = with_resize_mode(preprocessing, resize_mode_named(config.resize_mode.value_or("squash")));
  const std::optional<PixelRange> asked = data_options(config, {}).pixel_range;
  preprocessing.pixel_rules = {.range = asked ? asked : preprocessing.pixel_rules.range,
                               .bands = config.bands.value_or(preprocessing.pixel_rules.bands)};
  if (!preprocessing.pixel_rules.range)
    preprocessing.pixel_rules.range = adopt_pixel_range(data, preprocessing.pixel_rules.bands);
  return preprocessing;
}

Findings audit_with_network(const Dataset& data, const CheckConfig& config, const Host& host,
                            const Monitor& monitor) {
  constexpr int64_t kFewestImagesForEachClass = 5;
  const Checkpoint model = open_model({.pretrained = config.pretrained}, monitor);
  require_features(model, "`check --pretrained`");
  const Preprocessing preprocessing = as_for_fine_tuning(model, config, data);

  const std::unique_ptr<Backend> backend = open_device(device_options(config, host));
  const Graph network = with_mixed_precision(model.inference, choose_dtype(config.dtype, *backend));
  const DataSplit all = concatenation({data.train, data.validation, data.test});
  auto [features, usable] = ModelPass(model, *backend, config.loader_threads.value_or(0), monitor)
                                .run(network, kFeaturesOutput, all, preprocessing, "Computing features");
  centre_rows(features);
  Findings findings = {subset(all, usable)};
  std::vector<int> groups;
  for (const int64_t example : usable) {
    findings.splits.push_back(split_of(example, data));
    groups.push_back(static_cast<int>(findings.splits.back()));
  }

  const int64_t classes = std::ssize(data.class_names);
  if (classes > 1 && features.rows() >= kFewestImagesForEachClass * classes) {
    const ClassTask& task = with_classes(task_named(config.task.value_or(kDefaultTask)), "checking labels");
    const std::vector<int> folds = assign_folds(findings.examples);
    findings.suspects = suspects_among({features,
                                        features.columns(),
                                        findings.examples,
                                        folds,
                                        task,
                                        classes,
                                        {},
                                        {},
                                        config.threads.value_or(0)},
                                       task, monitor);
  } else {
    notice("The labels are not checked: that takes two classes, and on average {} images of each.",
           kFewestImagesForEachClass);
  }

  ThreadPool pool(config.threads.value_or(0));
  whiten(features, pool);
  findings.near_duplicates = similar_pairs(features, groups, kCosineOfNearDuplicates, pool);
  return findings;
}

}  // namespace resnet
