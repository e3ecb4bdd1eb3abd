#pragma once

#include "label/advisor.h"

namespace resnet::label {

/// All that labelling works with, on the page or for a script. The arguments must outlive it.
struct Workbench {
  /// Opens the images and loads the network, but computes no features. `of_rounds` hears of the work after
  /// that. Throws Error, and Interrupted.
  Workbench(Config asked, const Host& host, const Monitor& monitor, const Monitor& of_rounds);

  const Config config;
  const std::vector<NamedClass> named;
  const Collection collection;
  Labels labels;
  FeatureFeed feed;
  Advisor advisor;
};

}  // namespace resnet::label
