#include "models/vit/family.h"

#include "models/common/shaped_architecture.h"
#include "models/vit/network.h"
#include "models/vit/timm_names.h"
#include "models/vit/torch_config.h"
#include "models/vit/torch_weights.h"

namespace resnet {
namespace {

class VitFamily : public Family {
 public:
  std::string_view name() const override { return kVitFamily; }

  ArchitecturePtr create(const NetworkRequest& request) const override {
    std::optional<VitShape> shape = vit_named(request.settings.model.value_or(""));
    if (!shape) return nullptr;
    require_whole_patches(request.image_size, shape->patch);
    shape->image_size = request.image_size;
    shape->replace_classifier(request.classes, request.initialization.classifier);
    return as_architecture(*shape);
  }

  ArchitecturePtr parse(const Json& fields) const override { return as_architecture(parse_vit(fields)); }

  bool recognizes(const TorchConfig& config) const override { return declared_vit(config).has_value(); }

  std::optional<WeightMap> map_torch_weights(const ForeignWeights& weights,
                                             const TorchConfig& config) const override {
    return map_torch_vit(weights, config);
  }
};

}  // namespace

ArchitecturePtr as_architecture(const VitShape& shape) {
  return std::make_shared<ShapedArchitecture<VitShape>>(kVitFamily, build_vit, shape);
}

const Family& vit_family() {
  static const VitFamily family;
  return family;
}

}  // namespace resnet
