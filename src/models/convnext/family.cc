#include "models/convnext/family.h"

#include "models/convnext/network.h"
#include "models/convnext/timm_names.h"
#include "models/convnext/torch_weights.h"
#include "resnet/config.h"

namespace resnet {
namespace {

class ConvNext : public Architecture {
 public:
  explicit ConvNext(ConvNextShape shape) : shape_(std::move(shape)) {}

  std::string_view family() const override { return kConvNextFamily; }
  std::string describe() const override { return resnet::describe(shape_); }
  std::string to_json() const override { return serialize(shape_); }

  ModelFunction function(const TrainConfig& settings) const override {
    const double stochastic_depth = settings.stochastic_depth.value_or(0);
    return
        [shape = shape_, stochastic_depth](const Scope& root, Value images, const ModelContext& /*context*/) {
          return build_convnext(root, images, shape, stochastic_depth);
        };
  }

  ArchitecturePtr with_new_classifier(int classes, ClassifierInit init) const override {
    ConvNextShape shape = shape_;
    shape.classes = classes;
    shape.classifier_init = init;
    return as_architecture(shape);
  }

 private:
  ConvNextShape shape_;
};

class ConvNextFamily : public Family {
 public:
  std::string_view name() const override { return kConvNextFamily; }

  ArchitecturePtr create(const NetworkRequest& request) const override {
    std::optional<ConvNextShape> shape = convnext_named(request.settings.model.value_or(""));
    if (!shape) return nullptr;
    shape->classes = request.classes;
    shape->classifier_init = request.initialization.classifier;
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

ArchitecturePtr as_architecture(const ConvNextShape& shape) { return std::make_shared<ConvNext>(shape); }

const Family& convnext_family() {
  static const ConvNextFamily family;
  return family;
}

}  // namespace resnet
