#pragma once

#include <string>

#include "graph/graph.h"
#include "models/import/torch_config.h"

namespace resnet {

struct PlainWeights {
  TensorMap tensors;
  /// A BCEWithLogitsLoss was saved beside the network, so each output has a sigmoid.
  bool has_binary_loss = false;
};

/// A state dictionary under the names that the network itself gives: without counters and a loss's class
/// weights, without the prefixes of wrappers such as DataParallel and Lightning, and with a classifier that
/// was inside a Sequential under its plain name. Gives notice of what it has to assume.
PlainWeights with_plain_names(const std::string& source, TensorMap tensors, const TorchConfig& config);

}  // namespace resnet
