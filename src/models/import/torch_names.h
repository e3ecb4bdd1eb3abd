#pragma once

#include <set>
#include <string>

#include "graph/graph.h"
#include "models/import/torch_config.h"

namespace resnet {

struct PlainWeights {
  TensorMap tensors;
  /// A BCEWithLogitsLoss was saved beside the network, so each output has a sigmoid.
  bool has_binary_loss = false;
  /// The classifier came first in a Sequential, where a softmax or a sigmoid may have followed it.
  bool may_end_in_activation = false;
  /// The modules of a head that was left out, since the file does not say what lies between them.
  std::set<std::string> unknown_head;
};

/// A state dictionary under the names that the network itself gives: without counters and a loss's class
/// weights, and without the prefixes of wrappers such as DataParallel, Lightning and "backbone". A head of
/// one linear layer takes the classifier's name, and any other is left out. The stacked projections of
/// nn.MultiheadAttention become q_proj, k_proj and v_proj. Gives notice of what it has to assume.
PlainWeights with_plain_names(const std::string& source, TensorMap tensors, const TorchConfig& config);

}  // namespace resnet
