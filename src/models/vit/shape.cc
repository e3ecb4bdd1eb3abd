#include "models/vit/shape.h"

#include "core/error.h"
#include "models/common/classifier.h"
#include "models/common/shape_json.h"

namespace resnet {
namespace {

using Pooling = VitShape::Pooling;

constexpr int kMostWidth = 1 << 13;
constexpr int kMostMlpWidth = 1 << 16;
constexpr int kMostDepth = 256;
constexpr int kMostGrid = 1024;
constexpr int kMostRegisters = 256;

constexpr std::array<std::string_view, 3> kPositionsNames = {"all_tokens", "class_and_patches", "patches"};
constexpr std::array<std::string_view, 3> kResamplingNames = {"bilinear", "bicubic", "antialiased_bicubic"};
constexpr std::array<std::string_view, 3> kFinalNormNames = {"before_pooling", "after_pooling", "none"};
constexpr std::array<std::string_view, 5> kPoolingNames = {"class_token", "class_and_distillation", "mean",
                                                           "class_and_mean", "attention"};

struct NamedSize {
  int width;
  int depth;
  std::string_view letters;
};
constexpr std::array<NamedSize, 5> kNamedSizes = {
    {{192, 12, "Ti"}, {384, 12, "S"}, {768, 12, "B"}, {1024, 24, "L"}, {1280, 32, "H"}}};

constexpr auto kFields = [](VitShape& shape, auto& field) {
  field("width", shape.width);
  field("depth", shape.depth);
  field("heads", shape.heads);
  field("mlp_width", shape.mlp_width);
  field("patch", shape.patch);
  field("image_size", shape.image_size);
  field("classes", shape.classes);
  field("class_token", shape.class_token);
  field("distillation_token", shape.distillation_token);
  field("registers", shape.registers);
  field.choice("positions", shape.positions, kPositionsNames);
  field.choice("resampling", shape.resampling, kResamplingNames);
  field.choice("norm", shape.norm, kNormNames);
  field("epsilon", shape.epsilon);
  field("patch_norm", shape.patch_norm);
  field("pre_norm", shape.pre_norm);
  field("inner_norms", shape.inner_norms);
  field.choice("activation", shape.activation, kActivationNames);
  field("gated_mlp", shape.gated_mlp);
  field("qkv_bias", shape.qkv_bias);
  field("projection_bias", shape.projection_bias);
  field("layer_scale", shape.layer_scale);
  field.choice("final_norm", shape.final_norm, kFinalNormNames);
  field.choice("pooling", shape.pooling, kPoolingNames);
  field("pools_all_tokens", shape.pools_all_tokens);
  field("normalized_features", shape.normalized_features, false);
  field("inner_features", shape.inner_features, false);
  field("distilled_classifier", shape.distilled_classifier);
  field.choice("classifier_init", shape.classifier_init, kClassifierInitNames);
};

void validate_tokens(const VitShape& shape) {
  const bool reads_class_token = shape.pooling != Pooling::Mean && shape.pooling != Pooling::Attention;
  if (!shape.class_token && (reads_class_token || shape.positions == VitShape::Positions::ClassAndPatches))
    fail("the network reads a class token that it does not have");
  const bool reads_distillation_token = shape.pooling == Pooling::ClassAndDistillation;
  if (reads_distillation_token && !shape.distillation_token)
    fail("the network reads a distillation token that it does not have");
  if (shape.distilled_classifier && !(reads_distillation_token && shape.classes > 0))
    fail("the network has a second classifier, but no classes or no distillation token for it");
  if (shape.distilled_classifier && shape.inner_features)
    fail("the network has inner features, which its two classifiers cannot read");
}

std::string name_of_size(const VitShape& shape) {
  for (const NamedSize& size : kNamedSizes) {
    if (size.width == shape.width && size.depth == shape.depth)
      return fmt::format("ViT-{}/{}", size.letters, shape.patch);
  }
  return fmt::format("ViT/{} ({} blocks, {} wide)", shape.patch, shape.depth, shape.width);
}

}  // namespace

int VitShape::prefix_positions() const {
  if (positions == Positions::AllTokens) return prefix_tokens();
  return positions == Positions::ClassAndPatches ? 1 : 0;
}

std::vector<int> VitShape::inner_feature_blocks() const {
  constexpr int kQuarters = 4;
  std::vector<int> blocks;
  for (int quarter = 1; inner_features && quarter < kQuarters; ++quarter) {
    const int last = (depth * quarter + kQuarters - 1) / kQuarters;
    if (blocks.empty() || blocks.back() != last) blocks.push_back(last);
  }
  return blocks;
}

void VitShape::replace_classifier(int new_classes, ClassifierInit init) {
  classes = new_classes;
  classifier_init = init;
  distilled_classifier = false;
}

std::optional<VitShape> VitShape::with_inner_features() const {
  if (inner_features || distilled_classifier) return std::nullopt;
  VitShape shape = *this;
  shape.inner_features = true;
  return shape;
}

void validate_blocks(const VitShape& shape) {
  require_within("width", shape.width, 2, kMostWidth);
  require_within("depth", shape.depth, 1, kMostDepth);
  require_within("number of heads", shape.heads, 1, shape.width);
  require_within("MLP width", shape.mlp_width, 1, kMostMlpWidth);
  require_within("epsilon", shape.epsilon, kLeastEpsilon, 1);
  require_within("layer scale", shape.layer_scale, 0, kMostLayerScale);
  if (shape.width % shape.heads != 0)
    fail("the network's width of {} cannot be shared among {} heads", shape.width, shape.heads);
}

void validate(const VitShape& shape) {
  validate_blocks(shape);
  require_within("patch size", shape.patch, 1, kMostPatch);
  require_within("image size", shape.image_size, shape.patch, kMostGrid * shape.patch);
  require_within("number of classes", shape.classes, 0, kMostClasses);
  require_within("number of registers", shape.registers, 0, kMostRegisters);
  validate_tokens(shape);
}

std::string description_of(const VitShape& shape) {
  return name_of_size(shape) + (shape.inner_features ? " with inner features" : "");
}

std::string serialize(const VitShape& shape) { return write_shape(kVitFamily, shape, kFields); }

VitShape parse_vit(const Json& fields) {
  auto shape = read_shape<VitShape>(fields, kFields);
  validate(shape);
  return shape;
}

}  // namespace resnet
