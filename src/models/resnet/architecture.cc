#include "models/resnet/architecture.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/error.h"

namespace resnet {
namespace {

constexpr int kMaxBlocksInStage = 1000;
constexpr int kMaxFilters = 4096;
constexpr int kMaxClasses = 1 << 24;

struct StandardDepth {
  int depth;
  bool bottleneck;
  std::array<int, 4> blocks;
};

// He et al. 2015, table 1, and He et al. 2016 for 200.
constexpr std::array<StandardDepth, 6> kStandardDepths = {{{18, false, {2, 2, 2, 2}},
                                                           {34, false, {3, 4, 6, 3}},
                                                           {50, true, {3, 4, 6, 3}},
                                                           {101, true, {3, 4, 23, 3}},
                                                           {152, true, {3, 8, 36, 3}},
                                                           {200, true, {3, 24, 36, 3}}}};

ResNetArchitecture four_stages(const StandardDepth& standard, int image_size) {
  return {.blocks = {standard.blocks.begin(), standard.blocks.end()},
          .bottleneck = standard.bottleneck,
          .filters = 64,
          .stem = image_size <= kLargestSmallImage ? ResNetArchitecture::Stem::Small
                                                   : ResNetArchitecture::Stem::Large};
}

ResNetArchitecture three_stages(int depth) {
  return {
      .blocks = std::vector<int>(3, (depth - 2) / 6), .filters = 16, .stem = ResNetArchitecture::Stem::Small};
}

ResNetArchitecture choose_layout(const ArchitectureRequest& request) {
  const int depth = request.resnet_size;
  if (request.stages && request.stages != 3 && request.stages != 4) {
    fail_usage("--stages is {}; use 3 for the CIFAR network or 4 for the ImageNet one", *request.stages);
  }
  const auto* standard = std::ranges::find(kStandardDepths, depth, &StandardDepth::depth);
  if (standard != kStandardDepths.end() && request.stages != 3) {
    return four_stages(*standard, request.image_size);
  }
  if (request.stages == 4) {
    fail_usage("no four-stage ResNet has depth {}; use --resnet_size 18, 34, 50, 101, 152 or 200", depth);
  }
  if (depth < 8 || depth % 6 != 2 || depth > 6 * kMaxBlocksInStage + 2) {
    fail_usage("no {}ResNet has depth {}; use --resnet_size {}6n+2 (8, 14, 20, 32, 56, 110, up to {})",
               request.stages ? "three-stage " : "", depth,
               request.stages ? "" : "18, 34, 50, 101, 152 or 200, or for the three-stage network ",
               6 * kMaxBlocksInStage + 2);
  }
  return three_stages(depth);
}

}  // namespace

int ResNetArchitecture::depth() const {
  return std::accumulate(blocks.begin(), blocks.end(), 0) * (bottleneck ? 3 : 2) + 2;
}

int ResNetArchitecture::features() const { return (filters << (stages() - 1)) * (bottleneck ? 4 : 1); }

ResNetArchitecture resolve_architecture(const ArchitectureRequest& request) {
  ResNetArchitecture architecture = choose_layout(request);
  const double filters = std::round(architecture.filters * request.width);
  if (!(filters >= 1 && filters <= kMaxFilters)) {
    fail_usage("--width {} is out of range; for this network use {} to {}", request.width,
               1.0 / architecture.filters, kMaxFilters / architecture.filters);
  }
  architecture.filters = static_cast<int>(filters);
  architecture.version = parse_resnet_version(request.resnet_version);
  if (request.classes < 1) fail("the classifier has no outputs");
  architecture.classes = request.classes;
  validate(architecture);
  return architecture;
}

ResNetArchitecture::Version parse_resnet_version(std::string_view text) {
  if (text == "1" || text == "1.5") return ResNetArchitecture::Version::V1_5;
  if (text == "2") return ResNetArchitecture::Version::V2;
  if (text == "paper") return ResNetArchitecture::Version::Paper;
  fail_usage("--resnet_version is '{}'; use 1 or 1.5 (the same network), 2, or paper", text);
}

std::string_view name_of(ResNetArchitecture::Version version) {
  if (version == ResNetArchitecture::Version::V1_5) return "1.5";
  return version == ResNetArchitecture::Version::V2 ? "2" : "paper";
}

void validate(const ResNetArchitecture& architecture) {
  const auto require = [](int count, int most, std::string_view what) {
    if (count < 1 || count > most) fail("a ResNet may have 1 to {} {}, not {}", most, what, count);
  };
  if (architecture.classes != 0) require(architecture.classes, kMaxClasses, "classes");
  require(architecture.stages(), 4, "stages");
  for (int blocks : architecture.blocks) require(blocks, kMaxBlocksInStage, "blocks in a stage");
  require(architecture.filters, kMaxFilters, "filters in its stem");
  if (!(architecture.epsilon > 0 && architecture.epsilon < 1)) {
    fail("batch norm's epsilon must lie between 0 and 1, not {}", architecture.epsilon);
  }
}

std::string describe(const ResNetArchitecture& architecture) {
  const bool paper = architecture.version == ResNetArchitecture::Version::Paper;
  std::string text =
      fmt::format("ResNet-{} v{}", architecture.depth(), paper ? "1 (paper)" : name_of(architecture.version));
  const int usual_filters = architecture.usual_filters();
  if (architecture.stages() != 4) text += fmt::format(", {} stages", architecture.stages());
  if (architecture.stages() == 4 && architecture.stem == ResNetArchitecture::Stem::Small)
    text += ", 3x3 stem";
  if (architecture.filters != usual_filters) {
    text += fmt::format(", width {}", static_cast<double>(architecture.filters) / usual_filters);
  }
  return text;
}

}  // namespace resnet
