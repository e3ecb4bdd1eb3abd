#pragma once

#include <string>
#include <vector>

#include "models/common/activation.h"
#include "models/common/norm.h"
#include "models/family.h"

namespace resnet {

inline constexpr const char* kConvNextFamily = "convnext";

/// Everything that decides which ConvNeXt is built.
struct ConvNextShape {
  enum class Stem {
    Patches,               ///< one convolution, whose stride is its size
    Overlapping,           ///< two 3x3 convolutions of stride 2
    OverlappingActivated,  ///< with the activation between them
  };

  // For each stage.
  std::vector<int> depths;
  std::vector<int> widths;
  std::vector<int> kernel_sizes = {7, 7, 7, 7};

  Stem stem = Stem::Patches;
  int patch = 4;
  int stem_width = 0;  ///< between overlapping convolutions

  Norm norm = Norm::Layer;
  double epsilon = 1e-6;
  Activation activation = Activation::Gelu;
  double layer_scale = 1e-6;   ///< its starting value; 0 for none
  bool response_norm = false;  ///< V2's global response normalisation

  bool norm_before_pooling = false;
  double head_epsilon = 1e-6;
  int head_width = 0;  ///< of a dense layer before the classifier; 0 for none
  int classes = 0;
  ClassifierInit classifier_init = ClassifierInit::Glorot;

  void replace_classifier(int new_classes, ClassifierInit init);
};

/// Throws Error unless the network can be built and is of a sane size.
void validate(const ConvNextShape& shape);

/// For people, such as "ConvNeXt-T".
std::string description_of(const ConvNextShape& shape);

std::string serialize(const ConvNextShape& shape);
/// See `Family::parse`.
ConvNextShape parse_convnext(const Json& fields);

}  // namespace resnet
