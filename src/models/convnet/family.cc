#include "models/convnet/family.h"

#include "core/error.h"
#include "models/convnet/layout_json.h"
#include "models/convnet/network.h"
#include "models/convnet/timm_weights.h"
#include "models/import/torch_config.h"
#include "resnet/config.h"

namespace resnet::convnet {
namespace {

class LayoutArchitecture : public Architecture {
 public:
  LayoutArchitecture(std::string_view family, Layout layout) : family_(family), layout_(std::move(layout)) {
    validate(layout_);
  }

  std::string_view family() const override { return family_; }
  std::string describe() const override { return layout_.name; }
  std::string to_json() const override { return serialize(layout_, family_); }
  ModelFunction function(const TrainConfig& settings) const override {
    return model_function(layout_, settings.stochastic_depth.value_or(0));
  }

  ArchitecturePtr with_new_classifier(int classes, ClassifierInit init) const override {
    Layout layout = layout_;
    layout.classes = classes;
    layout.classifier_init = init;
    return std::make_shared<LayoutArchitecture>(family_, std::move(layout));
  }

 private:
  std::string family_;
  Layout layout_;
};

}  // namespace

ArchitecturePtr LayoutFamily::create(const NetworkRequest& request) const {
  const std::string model = request.settings.model.value_or("");
  if (const std::optional<std::string> whole = unpruned(model)) {
    fail_usage(
        "--model: only the weights of {} give its widths; use them with --pretrained, or use --model {}",
        model, *whole);
  }
  std::optional<Layout> layout = lay_out(model, {});
  if (!layout) return nullptr;
  layout->name = model;
  layout->classes = request.classes;
  layout->classifier_init = request.initialization.classifier;
  layout->zero_gamma = request.initialization.zero_gamma;
  return std::make_shared<LayoutArchitecture>(name(), std::move(*layout));
}

ArchitecturePtr LayoutFamily::parse(const Json& fields) const {
  return std::make_shared<LayoutArchitecture>(name(), parse_layout(fields));
}

bool LayoutFamily::recognizes(const TorchConfig& config) const {
  if (config.library != TorchConfig::Library::Timm) return false;
  std::optional<Layout> layout = lay_out(unpruned(config.architecture).value_or(config.architecture), {});
  if (layout) take_options(*layout, config);
  return layout.has_value();
}

void LayoutFamily::take_options(Layout& layout, const TorchConfig& config) const {
  TorchOptions options(config);
  options.require_average_pool();
  options.read("bn_eps", layout.epsilon);
  refuse_unread(options);
}

std::optional<WeightMap> LayoutFamily::map_torch_weights(const ForeignWeights& weights,
                                                         const TorchConfig& config) const {
  const std::optional<std::string> given =
      config.family == this ? config.architecture : name_by_shapes(weights);
  if (!given) return std::nullopt;
  const std::string design = unpruned(*given).value_or(*given);
  Layout layout = lay_out(design, depths_of(weights, naming())).value();
  take_sizes(layout, weights, naming());
  if (config.family == this) take_options(layout, config);
  const bool as_named = unpruned(*given) || layout.blocks == lay_out(design, {}).value().blocks;
  layout.name = as_named ? *given : *given + " at other sizes";

  const auto names_for = [naming = naming()](const Variable& variable) {
    return std::vector{timm_tensor(variable, naming)};
  };
  try {
    return WeightMap{std::make_shared<LayoutArchitecture>(name(), layout), layout.classes, names_for};
  } catch (const Error& error) {
    fail("{}: {}", weights.path, error.what());
  }
}

}  // namespace resnet::convnet
