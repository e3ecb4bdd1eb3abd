#include "models/convnet/family.h"

#include "models/efficientnet/design.h"

namespace resnet {
namespace {

class EfficientNetFamily : public convnet::LayoutFamily {
 public:
  std::string_view name() const override { return "efficientnet"; }

 protected:
  std::optional<convnet::Layout> lay_out(const std::string& name,
                                         const convnet::Depths& depths) const override {
    const std::optional<efficientnet::Design> design = efficientnet::find_design(name);
    if (!design) return std::nullopt;
    return efficientnet::lay_out(*design, depths);
  }

  std::optional<std::string> unpruned(const std::string& name) const override {
    if (name == "efficientnet_b1_pruned") return "tf_efficientnet_b1";
    if (name == "efficientnet_b2_pruned") return "tf_efficientnet_b2";
    if (name == "efficientnet_b3_pruned") return "tf_efficientnet_b3";
    return std::nullopt;
  }

  convnet::TimmNaming naming() const override {
    return {.block = "blocks.{}.{}.", .first_stage = 0, .first_block = 0, .classifier = "classifier"};
  }

  void refuse_unread(const TorchOptions& options) const override {
    options.refuse_unread(
        {"channel_multiplier", "depth_multiplier", "channel_divisor", "group_size", "num_features"});
  }

  std::optional<std::string> name_by_shapes(const ForeignWeights& weights) const override {
    if (weights.shapes.contains("conv_stem.weight"))
      require_config(weights.path, "an EfficientNet or a MobileNet", "efficientnet_b0");
    return std::nullopt;
  }
};

}  // namespace

const Family& efficientnet_family() {
  static const EfficientNetFamily family;
  return family;
}

}  // namespace resnet
