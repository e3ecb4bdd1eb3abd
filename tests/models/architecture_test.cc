#include "models/resnet/architecture.h"

#include <cmath>

#include "support/errors.h"

namespace resnet {
namespace {

std::string refusal(ArchitectureRequest request) {
  request.classes = 10;
  EXPECT_THROW(resolve_architecture(request), UsageError);
  return error_of([&] { resolve_architecture(request); });
}

TEST(Architecture, StandardDepthsHaveFourStagesUnlessThreeAreAskedFor) {
  EXPECT_EQ(resolve_architecture({.resnet_size = 50, .classes = 2}).blocks, std::vector({3, 4, 6, 3}));
  EXPECT_EQ(resolve_architecture({.resnet_size = 50, .stages = 3, .classes = 2}).blocks,
            std::vector({8, 8, 8}));
  EXPECT_EQ(resolve_architecture({.resnet_size = 8, .classes = 2}).blocks, std::vector({1, 1, 1}));
  for (int depth : {8, 18, 20, 34, 50, 101, 110, 152, 200, 1202}) {
    EXPECT_EQ(resolve_architecture({.resnet_size = depth, .classes = 2}).depth(), depth);
  }
}

TEST(Architecture, TheStemIsSmallUpTo64Pixels) {
  EXPECT_EQ(resolve_architecture({.image_size = 64, .classes = 2}).stem, ResNetArchitecture::Stem::Small);
  EXPECT_EQ(resolve_architecture({.image_size = 65, .classes = 2}).stem, ResNetArchitecture::Stem::Large);
}

TEST(Architecture, WidthMultipliesTheChannels) {
  const ResNetArchitecture narrow = resolve_architecture({.resnet_size = 50, .width = 0.25, .classes = 2});
  EXPECT_EQ(narrow.features(), 512);
  EXPECT_EQ(describe(narrow), "ResNet-50 v1.5, width 0.25");
}

TEST(Architecture, ImpossibleRequestsNameTheFlagAndWhatItTakes) {
  for (int depth : {-4, 0, 2, 19, 6008}) EXPECT_THAT(refusal({.resnet_size = depth}), HasSubstr("6n+2"));
  EXPECT_THAT(refusal({.resnet_size = 18, .stages = 3}), HasSubstr("no three-stage ResNet has depth 18"));
  EXPECT_THAT(refusal({.resnet_size = 20, .stages = 4}), HasSubstr("18, 34, 50"));
  EXPECT_THAT(refusal({.stages = 5}), HasSubstr("--stages is 5"));
  EXPECT_THAT(refusal({.resnet_version = "3"}), HasSubstr("--resnet_version is '3'"));
  for (double width : {0.0, -1.0, 1e12, std::nan("")})
    EXPECT_THAT(refusal({.width = width}), HasSubstr("--width"));
  EXPECT_THAT(error_of([] { resolve_architecture({.classes = 0}); }), HasSubstr("has no outputs"));
}

constexpr std::string_view kStored =
    R"({"blocks":[1,2,3],"bottleneck":true,"classes":7,"classifier_init":"small_normal","epsilon":0.001,)"
    R"("family":"resnet","filters":5,"kernel_init":"he","pool_padding":"symmetric",)"
    R"("projection":"when_resized","stem":"3x3","version":"paper","zero_gamma":true})";

TEST(Architecture, TheStoredFormStaysAsItIs) {
  const ResNetArchitecture architecture = {.blocks = {1, 2, 3},
                                           .bottleneck = true,
                                           .filters = 5,
                                           .classes = 7,
                                           .version = ResNetArchitecture::Version::Paper,
                                           .stem = ResNetArchitecture::Stem::Small,
                                           .projection = ResNetArchitecture::Projection::WhenResized,
                                           .pool_padding = ResNetArchitecture::PoolPadding::Symmetric,
                                           .epsilon = 1e-3,
                                           .kernel_init = KernelInit::He,
                                           .classifier_init = ClassifierInit::SmallNormal,
                                           .zero_gamma = true};
  EXPECT_EQ(serialize(architecture), kStored);
  EXPECT_EQ(parse_architecture(kStored)->to_json(), kStored);
}

TEST(Architecture, DamagedOrNewerTextIsRefused) {
  const auto error_with = [](std::string_view old_part, std::string_view new_part) {
    const std::string text = std::string(kStored).replace(kStored.find(old_part), old_part.size(), new_part);
    return error_of([&] { parse_architecture(text); });
  };
  EXPECT_THAT(error_with("}", ""), HasSubstr("damaged"));
  EXPECT_THAT(error_with("[1,2,3]", "[]"), HasSubstr("stages"));
  EXPECT_THAT(error_with(R"("resnet")", R"("swin")"), HasSubstr("family \"swin\" is unknown"));
  EXPECT_THAT(error_with("3x3", "deep"), HasSubstr("newer"));
  EXPECT_THAT(error_with("}", R"(,"groups":32})"), HasSubstr("unknown attribute 'groups'"));
}

}  // namespace
}  // namespace resnet
