#include <array>

#include "models/common/classifier.h"
#include "models/common/shape_json.h"
#include "models/resnet/architecture.h"

namespace resnet {
namespace {

constexpr std::array<std::string_view, 3> kVersionNames = {"1.5", "2", "paper"};
constexpr std::array<std::string_view, 2> kStemNames = {"7x7", "3x3"};
constexpr std::array<std::string_view, 2> kProjectionNames = {"every_stage", "when_resized"};
constexpr std::array<std::string_view, 2> kPoolPaddingNames = {"same", "symmetric"};
constexpr std::array<std::string_view, 2> kKernelInitNames = {"fan_in", "he"};

constexpr auto kFields = [](ResNetArchitecture& architecture, auto& field) {
  field("blocks", architecture.blocks);
  field("bottleneck", architecture.bottleneck);
  field("filters", architecture.filters);
  field("classes", architecture.classes);
  field("epsilon", architecture.epsilon);
  field("zero_gamma", architecture.zero_gamma);
  field.choice("version", architecture.version, kVersionNames);
  field.choice("stem", architecture.stem, kStemNames);
  field.choice("projection", architecture.projection, kProjectionNames);
  field.choice("pool_padding", architecture.pool_padding, kPoolPaddingNames);
  field.choice("kernel_init", architecture.kernel_init, kKernelInitNames);
  field.choice("classifier_init", architecture.classifier_init, kClassifierInitNames);
};

}  // namespace

std::string serialize(const ResNetArchitecture& architecture) {
  return write_shape(kResNetFamily, architecture, kFields);
}

ResNetArchitecture parse_resnet(const Json& fields) {
  auto architecture = read_shape<ResNetArchitecture>(fields, kFields);
  validate(architecture);
  return architecture;
}

}  // namespace resnet
