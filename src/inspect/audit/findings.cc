#include "inspect/audit/findings.h"

#include "core/notice.h"
#include "data/tools/pixel_range.h"
#include "features/model_pass.h"
#include "features/whitening.h"
#include "graph/mixed_precision.h"
#include "runtime/open_model.h"
#include "runtime/precision.h"
#include "settings/options.h"

namespace resnet {
namespace {

Split split_of(int64_t example, const Dataset& data) {
  if (example < data.train.size()) return Split::Train;
  return example < data.train.size() + data.validation.size() ? Split::Validation : Split::Test;
}

}  // namespace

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
  const Task& task = task_of(config);
  if (task.remembers()) {
    notice("The labels are not checked: the report of `resnet train` shows the oddest of the good images.");
  } else if ((classes > 1 || task.measures()) &&
             features.rows() >= kFewestImagesForEachClass * std::max<int64_t>(classes, 2)) {
    const std::vector<int> folds = assign_folds(findings.examples);
    const LinearProblem problem = {.features = features,
                                   .width = features.columns(),
                                   .examples = findings.examples,
                                   .folds = folds,
                                   .task = task,
                                   .outputs = classes,
                                   .threads = config.threads.value_or(0)};
    findings.suspects = task.measures()
                            ? suspect_numbers(problem, data.class_names, monitor)
                            : suspect_classes(problem, with_classes(task, "checking labels"), monitor);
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
