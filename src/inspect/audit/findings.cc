#include "inspect/audit/findings.h"

#include <algorithm>
#include <cmath>

#include "core/notice.h"
#include "data/tools/pixel_range.h"
#include "features/model_pass.h"
#include "features/out_of_fold.h"
#include "features/whitening.h"
#include "graph/mixed_precision.h"
#include "runtime/open_model.h"
#include "runtime/precision.h"
#include "settings/options.h"
#include "tasks/classes/class_task.h"

namespace resnet {
namespace {

/// Between whitened features. Two shots of one scene mostly pass it, and two of one kind of thing mostly do
/// not.
constexpr float kLeastCosine = 0.55F;

std::vector<SuspectLabel> suspects_among(const DataSplit& examples, const Matrix& logits,
                                         const ClassTask& task) {
  std::vector<SuspectLabel> suspects;
  for (int64_t row = 0; row < examples.size(); ++row) {
    const std::span<const int32_t> labels = examples.classes_of(row);
    std::vector<int32_t> answer = task.answer(logits[row], {});
    if (!std::ranges::equal(answer, labels))
      suspects.push_back({row, std::move(answer), std::exp(-task.loss(logits[row], labels))});
  }
  std::ranges::stable_sort(suspects, {}, &SuspectLabel::probability_of_label);
  return suspects;
}

Split split_of(int64_t example, const Dataset& data) {
  if (example < data.train.size()) return Split::Train;
  return example < data.train.size() + data.validation.size() ? Split::Validation : Split::Test;
}

/// The images as a new run on these weights would see them, so that the two share their features.
Preprocessing as_for_fine_tuning(Preprocessing preprocessing, const CheckConfig& config,
                                 const Dataset& data) {
  if (config.resize_mode)
    preprocessing = with_resize_mode(preprocessing, resize_mode_named(*config.resize_mode));
  const std::optional<PixelRange> asked = data_options(config, {}).pixel_range;
  preprocessing.pixel_rules = {.range = asked ? asked : preprocessing.pixel_rules.range,
                               .bands = config.bands.value_or(preprocessing.pixel_rules.bands)};
  if (!preprocessing.pixel_rules.range)
    preprocessing.pixel_rules.range = adopt_pixel_range(data, preprocessing.pixel_rules.bands);
  return preprocessing;
}

}  // namespace

Findings audit_with_network(const Dataset& data, const CheckConfig& config, const Host& host,
                            const Monitor& monitor) {
  constexpr int64_t kFewestImagesForEachClass = 5;
  const Checkpoint model = open_model({.pretrained = config.pretrained}, monitor);
  require_features(model, "`check --pretrained`");
  const Preprocessing preprocessing = as_for_fine_tuning(model.preprocessing, config, data);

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
    findings.suspects = suspects_among(
        findings.examples, out_of_fold_logits(features, findings.examples, classes, task, *backend, monitor),
        task);
  } else {
    notice("The labels are not checked: that takes two classes, and on average {} images of each.",
           kFewestImagesForEachClass);
  }

  ThreadPool pool(config.threads.value_or(0));
  whiten(features, pool);
  findings.near_duplicates = similar_pairs(features, groups, kLeastCosine, pool);
  return findings;
}

}  // namespace resnet
