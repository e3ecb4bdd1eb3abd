#include "models/resnet/network.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/error.h"
#include "models/common/classifier.h"
#include "nn/drop_block.h"
#include "nn/stochastic_depth.h"
#include "resnet/layers.h"

namespace resnet {
namespace {

using Version = ResNetArchitecture::Version;

struct ConvShape {
  int size;
  int filters;
  int stride = 1;
};

/// The layers, as one architecture configures them.
struct Layers {
  const ResNetArchitecture& architecture;
  double batch_norm_decay;

  Value conv(const Scope& scope, Value x, const ConvShape& shape) const {
    const double taps = shape.size * shape.size;
    const auto inputs = static_cast<double>(x.shape().back());
    const Initializer initializer =
        architecture.kernel_init == KernelInit::He
            ? Initializer{Initializer::Kind::Normal, std::sqrt(2 / (taps * shape.filters))}
            : Initializer{Initializer::Kind::TruncatedNormal, std::sqrt(1 / (taps * inputs))};
    return resnet::conv(
        scope, x,
        {.size = shape.size, .filters = shape.filters, .stride = shape.stride, .initializer = initializer});
  }

  Value norm(const Scope& scope, Value x, double gamma = 1) const {
    return batch_norm(scope, x, {.decay = batch_norm_decay, .epsilon = architecture.epsilon, .gamma = gamma});
  }
};

std::string numbered(std::string_view name, size_t index) { return fmt::format("{}{}", name, index + 1); }

std::vector<ConvShape> main_path(const ResNetArchitecture& architecture, int filters, int stride) {
  if (!architecture.bottleneck) return {{3, filters, stride}, {3, filters}};
  if (architecture.version == Version::Paper) return {{1, filters, stride}, {3, filters}, {1, 4 * filters}};
  return {{1, filters}, {3, filters, stride}, {1, 4 * filters}};
}

Value dropped(const Scope& scope, Value x, const BlockOptions& block) {
  return drop_block(scope, x, block.drop_size, block.drop_rate);
}

// He et al. 2015, figure 5.
Value post_activation_block(const Scope& scope, Value x, const Layers& layers, const BlockOptions& block) {
  const std::vector<ConvShape> path = main_path(layers.architecture, block.filters, block.stride);
  Value shortcut = x;
  if (block.project) {
    shortcut = layers.conv(scope / "shortcut", x, {1, path.back().filters, block.stride});
    shortcut = layers.norm(scope / "shortcut_norm", shortcut);
  }
  for (size_t i = 0; i < path.size(); ++i) {
    const bool last = i + 1 == path.size();
    x = layers.conv(scope / numbered("conv", i), x, path[i]);
    x = layers.norm(scope / numbered("norm", i), x, last && layers.architecture.zero_gamma ? 0 : 1);
    x = dropped(scope, last ? x : relu(x), block);
  }
  return relu(drop_path(scope, x, block.drop_path_rate) + dropped(scope, shortcut, block));
}

// He et al. 2016, figure 1(b). A projection reads the activated input, an identity the raw one.
Value pre_activation_block(const Scope& scope, Value x, const Layers& layers, const BlockOptions& block) {
  const std::vector<ConvShape> path = main_path(layers.architecture, block.filters, block.stride);
  Value shortcut = x;
  for (size_t i = 0; i < path.size(); ++i) {
    x = relu(layers.norm(scope / numbered("norm", i), x));
    if (i == 0 && block.project)
      shortcut = layers.conv(scope / "shortcut", x, {1, path.back().filters, block.stride});
    x = dropped(scope, layers.conv(scope / numbered("conv", i), x, path[i]), block);
  }
  return drop_path(scope, x, block.drop_path_rate) + dropped(scope, shortcut, block);
}

Value stem(const Scope& scope, Value images, const Layers& layers) {
  const ResNetArchitecture& architecture = layers.architecture;
  const bool large = architecture.stem == ResNetArchitecture::Stem::Large;
  Value x = layers.conv(scope / "conv", images, {large ? 7 : 3, architecture.filters, large ? 2 : 1});
  if (architecture.version != Version::V2) x = relu(layers.norm(scope / "norm", x));
  if (!large) return x;
  const bool same = architecture.pool_padding == ResNetArchitecture::PoolPadding::Same;
  return max_pool(x, {.size = 3, .stride = 2, .padding = same ? same_padding(x, 3, 2) : Padding{1, 1, 1, 1}});
}

Value stage(const Scope& scope, Value x, const Layers& layers, int index, const DropBlockOptions& dropping,
            double stochastic_depth) {
  const ResNetArchitecture& architecture = layers.architecture;
  const double drop_rate = std::ranges::count(dropping.stages, index + 1) == 0
                               ? 0
                               : (1 - dropping.keep_prob) / std::pow(4, architecture.stages() - 1 - index);
  const bool resizes = index > 0 || architecture.bottleneck;
  const bool projects = resizes || architecture.projection == ResNetArchitecture::Projection::EveryStage;
  const int earlier_blocks = std::reduce(architecture.blocks.begin(), architecture.blocks.begin() + index);
  const int all_blocks = std::reduce(architecture.blocks.begin(), architecture.blocks.end());
  for (int block = 0; block < architecture.blocks[index]; ++block) {
    x = residual_block(
        scope / numbered("block", block), x, architecture,
        {.filters = architecture.filters << index,
         .stride = block == 0 && index > 0 ? 2 : 1,
         .project = block == 0 && projects,
         .batch_norm_decay = layers.batch_norm_decay,
         .drop_rate = drop_rate,
         .drop_size = dropping.size,
         .drop_path_rate = drop_path_rate(stochastic_depth, earlier_blocks + block, all_blocks)});
  }
  const bool last = index + 1 == architecture.stages();
  return last && architecture.version == Version::V2 ? relu(layers.norm(scope / "final_norm", x)) : x;
}

}  // namespace

Value residual_block(const Scope& scope, Value x, const ResNetArchitecture& architecture,
                     const BlockOptions& block) {
  const Layers layers = {architecture, block.batch_norm_decay};
  return architecture.version == Version::V2 ? pre_activation_block(scope, x, layers, block)
                                             : post_activation_block(scope, x, layers, block);
}

ModelOutputs build_resnet(const Scope& root, Value images, const ResNetArchitecture& architecture,
                          double batch_norm_decay, const DropBlockOptions& dropping,
                          double stochastic_depth) {
  validate(architecture);
  const Layers layers = {architecture, batch_norm_decay};
  Value x = stem(root / "stem", images, layers);
  for (int index = 0; index < architecture.stages(); ++index) {
    x = stage(root / numbered("stage", index), x, layers, index, dropping, stochastic_depth);
  }
  return classify(root, global_mean(x), architecture.classes, architecture.classifier_init);
}

ModelFunction resnet_function(const ResNetArchitecture& architecture, const DropBlockOptions& dropping,
                              double stochastic_depth) {
  return [architecture, dropping, stochastic_depth](const Scope& root, Value images,
                                                    const ModelContext& context) {
    return build_resnet(root, images, architecture, context.batch_norm_decay, dropping, stochastic_depth);
  };
}

}  // namespace resnet
