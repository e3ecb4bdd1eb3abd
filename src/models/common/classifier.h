#pragma once

#include <array>
#include <string_view>

#include "models/family.h"

namespace resnet {

/// In the order of `ClassifierInit`'s enumerators. Checkpoints store them.
inline constexpr std::array<std::string_view, 2> kClassifierInitNames = {"glorot", "small_normal"};
inline constexpr int kMostClasses = 1 << 24;

/// Ends a network with a dense layer in the scope "classifier". With no classes, the features are the logits.
ModelOutputs classify(const Scope& root, Value features, int classes, ClassifierInit init);

}  // namespace resnet
