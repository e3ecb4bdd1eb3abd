#pragma once

#include <optional>
#include <string>
#include <vector>

#include "models/common/activation.h"
#include "models/common/norm.h"
#include "models/family.h"
#include "models/vit/resampling.h"

namespace resnet {

inline constexpr const char* kVitFamily = "vit";
inline constexpr int kMostPatch = 256;

/// Everything that decides which vision transformer is built. Its tokens are, in this order: the class token,
/// the distillation token, the registers, and the patches row by row.
struct VitShape {
  /// The tokens that have a position embedding.
  enum class Positions { AllTokens, ClassAndPatches, Patches };
  enum class Pooling {
    ClassToken,
    ClassAndDistillation,  ///< the mean of the two
    Mean,
    ClassAndMean,  ///< side by side, as DINOv2's linear classifiers read them
    Attention,     ///< from one learnt query, as in SigLIP
  };
  enum class FinalNorm { BeforePooling, AfterPooling, None };

  int width = 0;
  int depth = 0;
  int heads = 0;
  int mlp_width = 0;  ///< the inputs of the MLP's second layer
  int patch = 0;
  /// The side of the images that the position embedding is for.
  int image_size = 0;
  int classes = 0;

  bool class_token = true;
  bool distillation_token = false;
  int registers = 0;
  Positions positions = Positions::AllTokens;
  Resampling resampling = Resampling::AntialiasedBicubic;

  Norm norm = Norm::Layer;
  double epsilon = 1e-6;
  bool patch_norm = false;   ///< on the patches, before their positions are added
  bool pre_norm = false;     ///< before the first block, in place of the patches' bias, as in CLIP
  bool inner_norms = false;  ///< before the last layer of each branch, as in BEiT-3
  Activation activation = Activation::Gelu;
  bool gated_mlp = false;  ///< as in SwiGLU
  bool qkv_bias = true;
  bool projection_bias = true;  ///< of the blocks' other dense layers
  double layer_scale = 0;       ///< its starting value; 0 for none

  FinalNorm final_norm = FinalNorm::BeforePooling;
  Pooling pooling = Pooling::ClassToken;
  bool pools_all_tokens = false;     ///< and not the patches alone
  bool normalized_features = false;  ///< the pooled ones are scaled to a root mean square of 1
  /// The pooled features are followed by the patches' mean and deviation after each of
  /// `inner_feature_blocks`.
  bool inner_features = false;
  /// The distillation token has a classifier of its own, and the logits are the mean of the two.
  bool distilled_classifier = false;
  ClassifierInit classifier_init = ClassifierInit::Glorot;

  /// The side of the position embedding, in patches.
  int grid() const { return image_size / patch; }
  /// The tokens before the patches.
  int prefix_tokens() const { return (class_token ? 1 : 0) + (distillation_token ? 1 : 0) + registers; }
  /// Those of them that have a position embedding.
  int prefix_positions() const;

  /// The numbers, from 1, of the blocks that end the first three quarters of the depth. Empty without
  /// `inner_features`.
  std::vector<int> inner_feature_blocks() const;

  void replace_classifier(int new_classes, ClassifierInit init);
  /// See `Architecture::with_inner_features`.
  std::optional<VitShape> with_inner_features() const;
};

/// Throws Error unless the network can be built and is of a sane size.
void validate(const VitShape& shape);
/// The same for its blocks alone.
void validate_blocks(const VitShape& shape);

/// For people, such as "ViT-S/16".
std::string description_of(const VitShape& shape);

std::string serialize(const VitShape& shape);
/// See `Family::parse`.
VitShape parse_vit(const Json& fields);

}  // namespace resnet
