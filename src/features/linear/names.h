#pragma once

#include "features/linear/linear_model.h"
#include "runtime/names/text_features.h"

namespace resnet {

/// What the classes' names alone make of features of about this length.
inline LinearModel model_of_names(TextFeatures texts, double feature_length) {
  const auto scale = static_cast<float>(texts.logit_scale / feature_length);
  for (int64_t row = 0; row < texts.rows.rows(); ++row) {
    for (float& value : texts.rows[row]) value *= scale;
  }
  std::vector<float> bias(texts.rows.rows(), texts.logit_bias);
  return {std::move(texts.rows), std::move(bias)};
}

}  // namespace resnet
