#pragma once

#include <string>
#include <vector>

#include "core/matrix.h"
#include "runtime/monitor.h"
#include "runtime/names/class_list.h"

namespace resnet {

inline constexpr const char* kDefaultNetworkForNames = "google/siglip2-base-patch16-224";

/// An image's logit for class i is `logit_scale` * dot(`rows`[i], its features at unit length) +
/// `logit_bias`. Its features are those of the same pretrained network, without any inner ones.
struct TextFeatures {
  Matrix rows;  ///< of unit length, one for each class
  float logit_scale = 0;
  float logit_bias = 0;  ///< it has no effect on a softmax
};

/// Runs the network's tower for text, on the CPU, for each class that the cache does not know. Throws Error
/// if `pretrained` has no such tower, if a text is too long or not in its vocabulary, or if it reads two
/// alike; and Interrupted.
TextFeatures text_features(const std::string& pretrained, const std::vector<NamedClass>& classes,
                           const Monitor& monitor);

}  // namespace resnet
