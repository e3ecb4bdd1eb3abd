#pragma once

#include "features/table.h"
#include "train/config/plan.h"

namespace resnet {

/// Makes the feature tables of a plan's splits, from the variables on a back end.
class FeatureMaker {
 public:
  /// `network` names the features, and takes images as the plan's model does.
  FeatureMaker(Backend& backend, const Graph& network, const Plan& plan, const Monitor& monitor);

  /// Throws Error if more images are unusable than training allows, or all of a class's are.
  FeatureTable for_training(const DataSplit& split);
  FeatureTable for_validation(const DataSplit& split);

 private:
  const Plan& plan_;
  const Monitor& monitor_;
  FeatureExtractor extractor_;
};

}  // namespace resnet
