#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/json.h"
#include "graph/graph.h"
#include "resnet/model.h"

/// Families of networks. Everything outside a family's own room sees only these two interfaces.
namespace resnet {

// Declared only, so that a new setting does not compile every network again.
struct TrainConfig;

enum class KernelInit {
  FanIn,  ///< truncated normal of variance 1 / fan-in, as in TensorFlow's models
  He,     ///< normal of variance 2 / fan-out, as in PyTorch's
};
enum class ClassifierInit {
  Glorot,       ///< uniform
  SmallNormal,  ///< deviation 0.01
};

/// How a recipe would have a new network start. A family heeds what applies to it.
struct Initialization {
  KernelInit kernels = KernelInit::FanIn;
  ClassifierInit classifier = ClassifierInit::Glorot;
  bool zero_gamma = false;  ///< each residual block starts as the identity
};

/// What a network may start from, beside its initialisers.
struct StartingData {
  Shape image;  ///< [H, W, C]
  /// Goes through a sample of the training images, normalised.
  std::function<void(const std::function<void(std::span<const float> image)>& visit)> for_each_image;
  /// What a variable's initialiser gave it.
  std::function<Tensor(const std::string& name)> drawn;
};

class Architecture;
using ArchitecturePtr = std::shared_ptr<const Architecture>;

/// One network of a family. It never changes.
class Architecture {
 public:
  virtual ~Architecture() = default;

  /// `Family::name`. Empty for a user's model.
  virtual std::string_view family() const = 0;
  /// For people, such as "ResNet-50 v1.5".
  virtual std::string describe() const = 0;
  /// What a checkpoint stores: an object with a "family", or nothing for a user's model.
  virtual std::string to_json() const = 0;

  /// Builds the graph, and gives each variable its Role, by which optimisers know the kernels.
  /// `settings` have been through `record`.
  virtual ModelFunction function(const TrainConfig& settings) const = 0;
  /// The same body under a classifier for other classes.
  virtual ArchitecturePtr with_new_classifier(int classes, ClassifierInit init) const = 0;
  /// The same variables, with features that go on, after the usual ones, with what some inner layers give.
  /// It needs a new classifier. Null if the family has none to offer, or reads them already.
  virtual ArchitecturePtr with_inner_features() const { return nullptr; }
  /// The same variables, with each image's features scaled to a root mean square of 1, so that a dense layer
  /// can compute cosines. Null if the family cannot.
  virtual ArchitecturePtr with_normalized_features() const { return nullptr; }
  /// For a run from random weights: the variables that start otherwise than their initialisers say.
  virtual std::map<std::string, Tensor> starting_values(const StartingData& /*data*/) const { return {}; }
  /// Whether it was made for images like CIFAR's rather than ImageNet's.
  virtual bool is_for_small_images() const { return false; }
  /// The scopes that --freeze offers, from the input on. By default, the outermost ones.
  virtual std::vector<std::string> parts(const Graph& inference) const;

  /// One of `Family::settings` that asks for another network than this.
  virtual std::optional<std::string> contradicting_setting(const TrainConfig& /*settings*/) const {
    return std::nullopt;
  }
  /// Fills in the family's settings, so that a run records them. Throws UsageError on one that cannot apply.
  virtual void record(TrainConfig& /*settings*/) const {}
};

/// A network to train from random weights.
struct NetworkRequest {
  const TrainConfig& settings;
  int image_size = 0;  ///< the longer side
  int classes = 0;
  Initialization initialization;
  /// The recipe's depth, for a request that names none.
  std::optional<int> usual_depth;
};

/// Another framework's tensors, as far as a family needs to know them.
struct ForeignWeights {
  std::string path;
  /// By its own names, and as it stores them: PyTorch's kernels are [out, in, taps...]. Training state and
  /// the prefixes of wrappers are left out, and a classifier inside a Sequential has its plain name.
  std::map<std::string, Shape> shapes;
};

/// What a family makes of foreign weights. Every tensor must fill a variable or be ignored.
struct WeightMap {
  ArchitecturePtr architecture;
  /// 0 if the weights have no classifier. The model function then returns its features as its logits too.
  int classes = 0;
  /// The foreign tensors of a variable of ours. Asked once for each, in order of creation. Several are joined
  /// along their first stored axis, as q, k and v are. A Role::Kernel of PyTorch's is then turned to
  /// [taps..., in, out], and all else keeps its order. The result must have the variable's shape, but for
  /// axes of size 1.
  std::function<std::vector<std::string>(const Variable& variable)> names_for;
  /// Tensors that play no part in classifying, such as a mask token. They need not be there.
  std::vector<std::string> ignored;
};

struct TorchConfig;

/// A family has no state.
class Family {
 public:
  virtual ~Family() = default;

  /// As checkpoints store it.
  virtual std::string_view name() const = 0;
  /// The settings that mean something to this family, and are refused for any that does not list them.
  virtual std::vector<std::string> settings() const { return {}; }

  /// Null unless `settings.model` is one of this family's names. Throws UsageError.
  virtual ArchitecturePtr create(const NetworkRequest& request) const = 0;
  /// From the fields of `Architecture::to_json`, without "family". Throws Error on a field or value that it
  /// does not know, since that may change what the network computes.
  virtual ArchitecturePtr parse(const Json& fields) const = 0;

  /// Whether timm's or transformers' config.json names a network of this family. Asked before any weights are
  /// fetched. Throws Error on a variant that it cannot run exactly.
  virtual bool recognizes(const TorchConfig& /*config*/) const { return false; }
  /// Nothing if the weights are of another family. A guess from a few shapes will do, since every tensor is
  /// then held against the graph.
  virtual std::optional<WeightMap> map_torch_weights(const ForeignWeights& /*weights*/,
                                                     const TorchConfig& /*config*/) const {
    return std::nullopt;
  }
};

std::vector<const Family*> all_families();

/// Throws UsageError if no family has the network that the request names.
ArchitecturePtr create_architecture(const NetworkRequest& request);
/// From `Architecture::to_json`. Throws Error on text that is damaged or needs a newer release.
ArchitecturePtr parse_architecture(std::string_view json);
/// A user's model function, behind the same interface.
ArchitecturePtr custom_architecture(const Model& model);

struct Checkpoint;
struct CheckpointInfo;
/// That of a built-in network's checkpoint. Like `parse_architecture`, but its Error names the file.
ArchitecturePtr architecture_of(const Checkpoint& checkpoint);
/// For people, such as "ResNet-20 v1.5" or a custom model's name.
std::string describe_model(const CheckpointInfo& checkpoint);
/// The same, with the file's name in any Error.
std::string describe_model(const Checkpoint& checkpoint);

}  // namespace resnet
