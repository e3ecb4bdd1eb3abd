#include "models/convnet/family.h"

#include "models/resnet_variants/design.h"

namespace resnet {
namespace {

/// [outputs, inputs of a group, height, width], or empty.
Shape kernel_shape(const ForeignWeights& weights, const std::string& module) {
  const auto found = weights.shapes.find(module + ".weight");
  return found != weights.shapes.end() && found->second.size() == 4 ? found->second : Shape();
}

class ResNetVariantFamily : public convnet::LayoutFamily {
 public:
  std::string_view name() const override { return "resnet_variant"; }

 protected:
  std::optional<convnet::Layout> lay_out(const std::string& name,
                                         const convnet::Depths& depths) const override {
    const std::optional<resnet_variants::Design> design = resnet_variants::find_design(name);
    if (!design) return std::nullopt;
    return resnet_variants::lay_out(*design, depths);
  }

  convnet::TimmNaming naming() const override {
    return {.block = "layer{}.{}.", .first_stage = 1, .first_block = 0, .classifier = "fc"};
  }

  void refuse_unread(const TorchOptions& options) const override {
    options.refuse_unread({"layers", "channels", "cardinality", "base_width", "stem_width",
                           "block_reduce_first", "zero_init_last"});
  }

  std::optional<std::string> unpruned(const std::string& name) const override {
    if (name == "ecaresnet50d_pruned") return "ecaresnet50d";
    if (name == "ecaresnet101d_pruned") return "ecaresnet101d";
    return std::nullopt;
  }

  /// Only torchvision's variants are settled by their shapes. timm's have twins that pool otherwise.
  std::optional<std::string> name_by_shapes(const ForeignWeights& weights) const override {
    const Shape second = kernel_shape(weights, "layer1.0.conv2");
    if (second.empty()) return std::nullopt;
    if (weights.shapes.contains("conv1.0.weight"))
      require_config(weights.path, "a ResNet with a deep stem", "resnet50d");
    if (weights.shapes.contains("layer1.0.se.fc1.weight"))
      require_config(weights.path, "a ResNet with squeeze-and-excitation", "seresnet50");
    if (weights.shapes.contains("layer1.0.se.conv.weight"))
      require_config(weights.path, "a ResNet with ECA", "ecaresnetlight");

    const Shape stem = kernel_shape(weights, "conv1");
    const Shape third = kernel_shape(weights, "layer1.0.conv3");
    if (stem.empty() || third.empty()) return std::nullopt;
    const bool deep = weights.shapes.contains("layer3.22.conv1.weight");
    if (second[1] != second[0]) return deep ? "resnext101_32x8d" : "resnext50_32x4d";
    if (second[0] != stem[0]) return deep ? "wide_resnet101_2" : "wide_resnet50_2";
    return std::nullopt;
  }
};

}  // namespace

const Family& resnet_variant_family() {
  static const ResNetVariantFamily family;
  return family;
}

}  // namespace resnet
