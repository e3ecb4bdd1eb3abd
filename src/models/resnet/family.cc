#include "models/resnet/family.h"

#include <cmath>

#include "core/error.h"
#include "models/resnet/network.h"
#include "models/resnet/torch_weights.h"
#include "resnet/config.h"

namespace resnet {
namespace {

class ResNet : public Architecture {
 public:
  explicit ResNet(ResNetArchitecture shape) : shape_(std::move(shape)) {}

  std::string_view family() const override { return kResNetFamily; }
  std::string describe() const override { return resnet::describe(shape_); }
  std::string to_json() const override { return serialize(shape_); }

  ModelFunction function(const TrainConfig& settings) const override {
    return resnet_function(shape_, drop_block_options(settings), settings.stochastic_depth.value_or(0));
  }

  ArchitecturePtr with_new_classifier(int classes, ClassifierInit init) const override {
    ResNetArchitecture shape = shape_;
    shape.classes = classes;
    shape.classifier_init = init;
    return as_architecture(shape);
  }

  std::optional<std::string> contradicting_setting(const TrainConfig& s) const override {
    if (s.resnet_size && *s.resnet_size != shape_.depth()) return "resnet_size";
    if (s.stages && *s.stages != shape_.stages()) return "stages";
    if (s.resnet_version && parse_resnet_version(*s.resnet_version) != shape_.version)
      return "resnet_version";
    if (s.width && std::lround(*s.width * shape_.usual_filters()) != shape_.filters) return "width";
    return std::nullopt;
  }

  bool is_for_small_images() const override { return shape_.stages() == 3; }

  void record(TrainConfig& s) const override {
    s.resnet_size = shape_.depth();
    s.stages = shape_.stages();
    s.resnet_version = name_of(shape_.version);
    if (!s.width) s.width = static_cast<double>(shape_.filters) / shape_.usual_filters();
    const DropBlockOptions dropping = drop_block_options(s);
    for (const int stage : dropping.stages) {
      if (stage > shape_.stages())
        fail_usage("--dropblock_groups takes stages from 1 to {}, not {}", shape_.stages(), stage);
    }
    if (dropping.stages.empty()) return;
    s.dropblock_keep_prob = dropping.keep_prob;
    s.dropblock_size = dropping.size;
  }

 private:
  static DropBlockOptions drop_block_options(const TrainConfig& s) {
    const DropBlockOptions usual;
    return {s.dropblock_groups.value_or(usual.stages), s.dropblock_keep_prob.value_or(usual.keep_prob),
            s.dropblock_size.value_or(usual.size)};
  }

  ResNetArchitecture shape_;
};

/// In the form of TensorFlow's programs.
ResNetArchitecture from_flags(const NetworkRequest& request) {
  constexpr int kSmallCifarDepth = 20, kSmallImageNetDepth = 18;
  const TrainConfig& s = request.settings;
  const bool three_stages = s.stages ? *s.stages == 3 : request.image_size <= kLargestSmallImage;
  const int usual_depth = request.usual_depth.value_or(three_stages ? kSmallCifarDepth : kSmallImageNetDepth);
  return resolve_architecture({.resnet_size = s.resnet_size.value_or(usual_depth),
                               .stages = s.stages,
                               .width = s.width.value_or(1),
                               .resnet_version = s.resnet_version.value_or("1"),
                               .image_size = request.image_size,
                               .classes = request.classes});
}

/// In the form of timm's and torchvision's network of that name.
std::optional<ResNetArchitecture> from_timm_name(const std::string& name, int classes) {
  for (const int depth : {18, 34, 50, 101, 152, 200}) {
    if (name != fmt::format("resnet{}", depth)) continue;
    ResNetArchitecture shape = resolve_architecture({.resnet_size = depth, .classes = classes});
    shape.projection = ResNetArchitecture::Projection::WhenResized;
    shape.pool_padding = ResNetArchitecture::PoolPadding::Symmetric;
    return shape;
  }
  return std::nullopt;
}

class ResNetFamily : public Family {
 public:
  std::string_view name() const override { return kResNetFamily; }

  std::vector<std::string> settings() const override {
    return {"resnet_size", "resnet_version", "stages", "width", "dropblock_groups"};
  }

  ArchitecturePtr create(const NetworkRequest& request) const override {
    const std::optional<std::string>& name = request.settings.model;
    std::optional<ResNetArchitecture> shape =
        name ? from_timm_name(*name, request.classes) : from_flags(request);
    if (!shape) return nullptr;
    const Initialization& init = request.initialization;
    shape->kernel_init = init.kernels;
    shape->classifier_init = init.classifier;
    shape->zero_gamma = init.zero_gamma && shape->version != ResNetArchitecture::Version::V2;
    return as_architecture(*shape);
  }

  ArchitecturePtr parse(const Json& fields) const override { return as_architecture(parse_resnet(fields)); }

  bool recognizes(const TorchConfig& config) const override { return names_a_resnet(config); }

  std::optional<WeightMap> map_torch_weights(const ForeignWeights& weights,
                                             const TorchConfig& config) const override {
    return map_torch_resnet(weights, config);
  }
};

}  // namespace

ArchitecturePtr as_architecture(const ResNetArchitecture& resnet) { return std::make_shared<ResNet>(resnet); }

const Family& resnet_family() {
  static const ResNetFamily family;
  return family;
}

}  // namespace resnet
