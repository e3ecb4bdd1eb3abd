#include "models/convnext/family.h"

#include "models/common/shaped_architecture.h"
#include "models/convnext/network.h"
#include "models/convnext/timm_names.h"
#include "models/convnext/torch_weights.h"

namespace resnet {
namespace {

class ConvNextFamily : public Family {
 public:
  std::string_view name() const override { return kConvNextFamily; }

  ArchitecturePtr create(const NetworkRequest& request) const override {
    std::optional<ConvNextShape> shape = convnext_named(request.settings.model.value_or(""));
    if (!shape) return nullptr;
    shape->replace_classifier(request.classes, request.initialization.classifier);
    return as_architecture(*shape);
  }

  ArchitecturePtr parse(const Json& fields) const override { return as_architecture(parse_convnext(fields)); }

  bool recognizes(const TorchConfig& config) const override { return names_a_convnext(config); }

  std::optional<WeightMap> map_torch_weights(const ForeignWeights& weights,
                                             const TorchConfig& config) const override {
    return map_torch_convnext(weights, config);
  }
};

}  // namespace

ArchitecturePtr as_architecture(const ConvNextShape& shape) {
  return std::make_shared<ShapedArchitecture<ConvNextShape>>(kConvNextFamily, build_convnext, shape);
}

const Family& convnext_family() {
  static const ConvNextFamily family;
  return family;
}

}  // namespace resnet
