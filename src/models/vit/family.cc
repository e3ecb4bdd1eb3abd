#include "models/vit/family.h"

#include "models/vit/network.h"
#include "models/vit/timm_names.h"
#include "models/vit/torch_config.h"
#include "models/vit/torch_weights.h"
#include "resnet/config.h"

namespace resnet {
namespace {

class Vit : public Architecture {
 public:
  explicit Vit(const VitShape& shape) : shape_(shape) {}

  std::string_view family() const override { return kVitFamily; }
  std::string describe() const override { return resnet::describe(shape_); }
  std::string to_json() const override { return serialize(shape_); }

  ModelFunction function(const TrainConfig& settings) const override {
    const double stochastic_depth = settings.stochastic_depth.value_or(0);
    return
        [shape = shape_, stochastic_depth](const Scope& root, Value images, const ModelContext& /*context*/) {
          return build_vit(root, images, shape, stochastic_depth);
        };
  }

  ArchitecturePtr with_new_classifier(int classes, ClassifierInit init) const override {
    VitShape shape = shape_;
    shape.classes = classes;
    shape.classifier_init = init;
    shape.distilled_classifier = false;
    return as_architecture(shape);
  }

 private:
  VitShape shape_;
};

class VitFamily : public Family {
 public:
  std::string_view name() const override { return kVitFamily; }

  ArchitecturePtr create(const NetworkRequest& request) const override {
    std::optional<VitShape> shape = vit_named(request.settings.model.value_or(""));
    if (!shape) return nullptr;
    require_whole_patches(request.image_size, shape->patch);
    shape->image_size = request.image_size;
    shape->classes = request.classes;
    shape->classifier_init = request.initialization.classifier;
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

ArchitecturePtr as_architecture(const VitShape& shape) { return std::make_shared<Vit>(shape); }

const Family& vit_family() {
  static const VitFamily family;
  return family;
}

}  // namespace resnet
