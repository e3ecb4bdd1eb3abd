#pragma once

#include <string>
#include <vector>

#include "models/resnet/architecture.h"
#include "resnet/model.h"

/// The ResNet family. Checkpoints store these scope names, so they never change:
///   stem/{conv,norm}
///   stage1..4/block1..n/{conv1..3, norm1..3, shortcut, shortcut_norm}, and in V2 the last stage's final_norm
///   classifier
namespace resnet {

inline constexpr const char* kClassifierScope = "classifier";

/// DropBlock after each layer and on the shortcuts of some stages. It drops 1 - `keep_prob` in the last
/// stage, and a quarter as much for each stage before.
struct DropBlockOptions {
  std::vector<int> stages;  ///< from 1
  double keep_prob = 0.9;
  int size = 7;
};

/// `images` are normalised floats, [batch, H, W, C]. Moving statistics keep `batch_norm_decay` of their
/// value.
ModelOutputs build_resnet(const Scope& root, Value images, const ResNetArchitecture& architecture,
                          double batch_norm_decay, const DropBlockOptions& dropping = {},
                          double stochastic_depth = 0);

/// `build_resnet` as a model function.
ModelFunction resnet_function(const ResNetArchitecture& architecture, const DropBlockOptions& dropping = {},
                              double stochastic_depth = 0);

/// One block, of which `architecture` gives the kind, epsilon and initialisers.
struct BlockOptions {
  int filters = 0;  ///< a bottleneck's output has four times as many
  int stride = 1;
  bool project = false;
  double batch_norm_decay = 0.9;
  double drop_rate = 0;  ///< DropBlock's
  int drop_size = 7;
  double drop_path_rate = 0;
};
Value residual_block(const Scope& scope, Value x, const ResNetArchitecture& architecture,
                     const BlockOptions& block);

}  // namespace resnet
