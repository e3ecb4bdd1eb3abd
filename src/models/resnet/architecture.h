#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "models/family.h"

namespace resnet {

inline constexpr const char* kResNetFamily = "resnet";
/// Images up to this side get a stem that does not shrink them.
inline constexpr int kLargestSmallImage = 64;

/// Everything that decides which ResNet is built and how it starts. Plain data, resolved once and recorded.
struct ResNetArchitecture {
  enum class Version {
    V1_5,   ///< batch norm after each convolution; a bottleneck strides on its 3x3
    V2,     ///< batch norm and ReLU before each convolution
    Paper,  ///< as V1_5, but a bottleneck strides on its first 1x1
  };
  enum class Stem {
    Large,  ///< 7x7 with stride 2, then a 3x3 max-pool with stride 2
    Small,  ///< 3x3 with stride 1, and no pool
  };
  enum class Projection {
    EveryStage,   ///< in each stage's first block, as in TensorFlow's models
    WhenResized,  ///< only where the shape changes, as in PyTorch's
  };
  enum class PoolPadding {
    Same,       ///< TensorFlow's: an odd cell goes after
    Symmetric,  ///< PyTorch's: one cell on every side
  };

  std::vector<int> blocks;  ///< in each stage
  bool bottleneck = false;
  int filters = 64;  ///< of the stem and the first stage; each later stage doubles them
  int classes = 0;
  Version version = Version::V1_5;
  Stem stem = Stem::Large;
  Projection projection = Projection::EveryStage;
  PoolPadding pool_padding = PoolPadding::Same;
  double epsilon = 1e-5;
  KernelInit kernel_init = KernelInit::FanIn;
  ClassifierInit classifier_init = ClassifierInit::Glorot;
  /// Starts each block as the identity: gamma is 0 in the last batch norm of its main path. Not for V2.
  bool zero_gamma = false;

  /// Layers with weights along the main path, such as 50.
  int depth() const;
  int stages() const { return static_cast<int>(blocks.size()); }
  /// `filters` at a width of 1.
  int usual_filters() const { return stages() == 3 ? 16 : 64; }
  /// The length of the vector that the classifier reads.
  int features() const;

  bool operator==(const ResNetArchitecture&) const = default;
};

/// The command line's way to name a ResNet.
struct ArchitectureRequest {
  int resnet_size = 50;
  std::optional<int> stages;
  double width = 1;
  std::string resnet_version = "1";
  int image_size = 224;  ///< the longer side
  int classes = 0;
};

/// The network that the flags name; a recipe then sets the initialisers. Throws a UsageError that names the
/// flag and its possible values, or an Error if there is no class.
ResNetArchitecture resolve_architecture(const ArchitectureRequest& request);

/// "1", "1.5", "2" or "paper". Throws UsageError on anything else.
ResNetArchitecture::Version parse_resnet_version(std::string_view text);
/// "1.5", "2" or "paper".
std::string_view name_of(ResNetArchitecture::Version version);

/// Throws Error unless the network can be built and is of a sane size.
void validate(const ResNetArchitecture& architecture);

/// For people, such as "ResNet-50 v1.5".
std::string describe(const ResNetArchitecture& architecture);

/// A JSON object. Equal architectures give equal text.
std::string serialize(const ResNetArchitecture& architecture);
/// See `Family::parse`.
ResNetArchitecture parse_resnet(const Json& fields);

}  // namespace resnet
