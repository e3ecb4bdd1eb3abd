#pragma once

#include <map>
#include <string>

#include "checkpoint/checkpoint.h"

namespace resnet {

/// Reads the tensor bundle of one of TensorFlow's official or TPU ResNets. Its variables do not say how
/// images were prepared, so a notice tells which program they were taken for.
Checkpoint import_tensorflow(const std::string& bundle_prefix);

/// Names our variables as tf.layers did: by the layer's type and its rank in order of creation, such as
/// "conv2d_3/kernel". Call it with the variables in that order.
class TensorFlowNames {
 public:
  std::string operator()(const Variable& variable);

 private:
  std::map<std::string, int> layers_by_type_;
  std::map<std::string, std::string> names_by_scope_;
};

}  // namespace resnet
