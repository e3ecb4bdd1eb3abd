#pragma once

#include "models/family.h"
#include "resnet/config.h"

namespace resnet {

/// An architecture of a family that has no settings of its own. `NetworkShape` says all about the network,
/// and has a `description_of`, a `serialize` and a member `replace_classifier`. It may have the members
/// `with_inner_features` and `normalized_features`.
template <class NetworkShape>
class ShapedArchitecture : public Architecture {
 public:
  using Builder = ModelOutputs (*)(const Scope& root, Value images, const NetworkShape& shape,
                                   double stochastic_depth);

  ShapedArchitecture(std::string_view family, Builder build, NetworkShape shape)
      : family_(family), build_(build), shape_(std::move(shape)) {}

  std::string_view family() const override { return family_; }
  std::string describe() const override { return description_of(shape_); }
  std::string to_json() const override { return serialize(shape_); }

  ModelFunction function(const TrainConfig& settings) const override {
    const double stochastic_depth = settings.stochastic_depth.value_or(0);
    return [build = build_, shape = shape_, stochastic_depth](const Scope& root, Value images,
                                                              const ModelContext& /*context*/) {
      return build(root, images, shape, stochastic_depth);
    };
  }

  ArchitecturePtr with_new_classifier(int classes, ClassifierInit init) const override {
    NetworkShape shape = shape_;
    shape.replace_classifier(classes, init);
    return std::make_shared<ShapedArchitecture>(family_, build_, std::move(shape));
  }

  ArchitecturePtr with_inner_features() const override {
    if constexpr (requires { shape_.with_inner_features(); }) {
      if (const auto shape = shape_.with_inner_features())
        return std::make_shared<ShapedArchitecture>(family_, build_, *shape);
    }
    return nullptr;
  }

  ArchitecturePtr with_normalized_features() const override {
    if constexpr (requires { shape_.normalized_features; }) {
      NetworkShape shape = shape_;
      shape.normalized_features = true;
      return std::make_shared<ShapedArchitecture>(family_, build_, std::move(shape));
    }
    return nullptr;
  }

 private:
  std::string_view family_;
  Builder build_;
  NetworkShape shape_;
};

}  // namespace resnet
