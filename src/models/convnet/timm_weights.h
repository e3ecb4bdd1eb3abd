#pragma once

#include <string>

#include "models/convnet/family.h"

/// Reading a layout's sizes from timm's weights. What is missing or makes no sense is left as it was, for the
/// importer to report when it holds each tensor against the graph.
namespace resnet::convnet {

Depths depths_of(const ForeignWeights& weights, const TimmNaming& naming);

/// Sets the widths, the groups and the classes.
void take_sizes(Layout& layout, const ForeignWeights& weights, const TimmNaming& naming);

/// timm's name for a variable of a layout's graph.
std::string timm_tensor(const Variable& variable, const TimmNaming& naming);

}  // namespace resnet::convnet
