#pragma once

#include "checkpoint/checkpoint.h"
#include "runtime/names/text_features.h"

namespace resnet {

/// The network's tower for images, under a dense layer that is made of the `text_features`. Its logits are
/// transformers' logits_per_image. Throws as that function does.
Checkpoint classifier_from_names(const std::string& pretrained, const std::vector<NamedClass>& classes,
                                 const Monitor& monitor);

}  // namespace resnet
