#include "train/finetune/features.h"

#include "data/loader/subset.h"

namespace resnet {

FeatureMaker::FeatureMaker(Backend& backend, const Graph& network, const Plan& plan, const Monitor& monitor)
    : plan_(plan),
      monitor_(monitor),
      extractor_(backend, network,
                 {.preprocessing = plan.info.preprocessing,
                  .dtype = plan.step.dtype,
                  .batch_size = plan.eval_batch_size,
                  .threads = plan.loader_threads}) {}

FeatureTable FeatureMaker::for_validation(const DataSplit& split) { return {extractor_, split, monitor_}; }

FeatureTable FeatureMaker::for_training(const DataSplit& split) {
  FeatureTable table(extractor_, split, monitor_);
  require_enough_usable(split, table.examples(), plan_.info.classes, plan_.order.max_bad_fraction);
  return table;
}

}  // namespace resnet
