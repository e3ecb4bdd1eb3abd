#pragma once

#include <optional>
#include <string>
#include <vector>

#include "models/common/torch_options.h"
#include "models/convnet/layout.h"

namespace resnet::convnet {

/// The number of blocks in each stage.
using Depths = std::vector<int>;

/// Where timm keeps a family's modules. A prefix ends in '.', unless it is empty.
struct TimmNaming {
  const char* block;  ///< the prefix of a block, from the numbers of its stage and of itself
  int first_stage;
  int first_block;
  const char* classifier;
};

/// A family whose networks are layouts under timm's names. For weights, the name gives the layers, and the
/// weights give their widths, their groups and the depth of each stage.
class LayoutFamily : public Family {
 public:
  ArchitecturePtr create(const NetworkRequest& request) const override;
  ArchitecturePtr parse(const Json& fields) const override;
  bool recognizes(const TorchConfig& config) const override;
  std::optional<WeightMap> map_torch_weights(const ForeignWeights& weights,
                                             const TorchConfig& config) const override;

 protected:
  /// timm's network of that name, without a classifier. `depths`, unless empty, replace its own.
  virtual std::optional<Layout> lay_out(const std::string& name, const Depths& depths) const = 0;
  /// For the name of a pruned network, that of the one it was cut from. Only weights give its widths.
  virtual std::optional<std::string> unpruned(const std::string& /*name*/) const { return std::nullopt; }
  virtual TimmNaming naming() const = 0;
  /// Lets pass those of timm's options that change nothing but widths, groups and depths.
  virtual void refuse_unread(const TorchOptions& options) const = 0;
  /// For weights that come with no config: a name that has their layers, or nothing if they are of another
  /// family. Throws Error if they are of this one, and only a name could tell which network they are.
  virtual std::optional<std::string> name_by_shapes(const ForeignWeights& weights) const = 0;

 private:
  /// Honours or refuses each option in timm's config.
  void take_options(Layout& layout, const TorchConfig& config) const;
};

}  // namespace resnet::convnet
