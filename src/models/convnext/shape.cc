#include "models/convnext/shape.h"

#include <numeric>

#include "core/error.h"
#include "models/common/classifier.h"
#include "models/common/shape_json.h"

namespace resnet {
namespace {

constexpr int kMostStages = 8;
constexpr int kMostDepth = 256;
constexpr int kMostWidth = 1 << 13;
constexpr int kMostKernelSize = 63;
constexpr int kMostPatch = 64;

constexpr std::array<std::string_view, 3> kStemNames = {"patches", "overlapping", "overlapping_activated"};

struct NamedSize {
  int first_width;
  int blocks;
  std::string_view letters;
};
constexpr std::array<NamedSize, 5> kNamedSizes = {
    {{96, 18, "T"}, {96, 36, "S"}, {128, 36, "B"}, {192, 36, "L"}, {256, 36, "XL"}}};

constexpr auto kFields = [](ConvNextShape& shape, auto& field) {
  field("depths", shape.depths);
  field("widths", shape.widths);
  field("kernel_sizes", shape.kernel_sizes);
  field.choice("stem", shape.stem, kStemNames);
  field("patch", shape.patch);
  field("stem_width", shape.stem_width);
  field.choice("norm", shape.norm, kNormNames);
  field("epsilon", shape.epsilon);
  field.choice("activation", shape.activation, kActivationNames);
  field("layer_scale", shape.layer_scale);
  field("response_norm", shape.response_norm);
  field("norm_before_pooling", shape.norm_before_pooling);
  field("head_epsilon", shape.head_epsilon);
  field("head_width", shape.head_width);
  field("classes", shape.classes);
  field.choice("classifier_init", shape.classifier_init, kClassifierInitNames);
};

void validate_stages(const ConvNextShape& shape) {
  const size_t stages = shape.depths.size();
  require_within("number of stages", static_cast<double>(stages), 1, kMostStages);
  if (shape.widths.size() != stages || shape.kernel_sizes.size() != stages)
    fail("the network needs a width and a kernel size for each of its {} stages", stages);
  for (const int depth : shape.depths) require_within("depth of a stage", depth, 1, kMostDepth);
  for (const int width : shape.widths) require_within("width", width, 2, kMostWidth);
  for (const int size : shape.kernel_sizes) {
    require_within("kernel size", size, 1, kMostKernelSize);
    if (size % 2 == 0) fail("the network's kernel size is {}, and must be odd", size);
  }
}

}  // namespace

void ConvNextShape::replace_classifier(int new_classes, ClassifierInit init) {
  classes = new_classes;
  classifier_init = init;
}

void validate(const ConvNextShape& shape) {
  validate_stages(shape);
  require_within("patch size", shape.patch, 1, kMostPatch);
  require_within("stem width", shape.stem_width, shape.stem == ConvNextShape::Stem::Patches ? 0 : 1,
                 kMostWidth);
  require_within("epsilon", shape.epsilon, kLeastEpsilon, 1);
  require_within("last epsilon", shape.head_epsilon, kLeastEpsilon, 1);
  require_within("layer scale", shape.layer_scale, 0, kMostLayerScale);
  require_within("head width", shape.head_width, 0, kMostWidth);
  require_within("number of classes", shape.classes, 0, kMostClasses);
}

std::string description_of(const ConvNextShape& shape) {
  const std::string_view name = shape.response_norm ? "ConvNeXt V2" : "ConvNeXt";
  const int64_t blocks = std::accumulate(shape.depths.begin(), shape.depths.end(), int64_t{0});
  const int first_width = shape.widths.empty() ? 0 : shape.widths.front();
  for (const NamedSize& size : kNamedSizes) {
    if (size.first_width == first_width && size.blocks == blocks)
      return fmt::format("{}-{}", name, size.letters);
  }
  return fmt::format("{} ({} blocks, from {} wide)", name, blocks, first_width);
}

std::string serialize(const ConvNextShape& shape) { return write_shape(kConvNextFamily, shape, kFields); }

ConvNextShape parse_convnext(const Json& fields) {
  auto shape = read_shape<ConvNextShape>(fields, kFields);
  validate(shape);
  return shape;
}

}  // namespace resnet
