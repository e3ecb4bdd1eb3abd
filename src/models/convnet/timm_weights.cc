#include "models/convnet/timm_weights.h"

#include <fmt/format.h>

#include <algorithm>
#include <regex>

#include "models/import/foreign_model.h"

namespace resnet::convnet {
namespace {

std::string block_prefix(const TimmNaming& naming, int stage, int block) {
  return fmt::format(fmt::runtime(naming.block), stage + naming.first_stage, block + naming.first_block);
}

/// From the path of one of our layers. timm keeps those of the stem and the head at the top.
std::string timm_module(const std::string& path, const TimmNaming& naming) {
  if (path == "classifier") return naming.classifier;
  static const std::regex in_stage(R"(stage(\d+)/block(\d+)/(.*))");
  std::smatch parts;
  std::string module =
      std::regex_match(path, parts, in_stage)
          ? block_prefix(naming, std::stoi(parts[1]) - 1, std::stoi(parts[2]) - 1) + parts.str(3)
          : path.substr(path.find('/') + 1);
  std::ranges::replace(module, '/', '.');
  return module;
}

const char* torch_suffix(const Variable& variable) {
  if (variable.role == Role::Kernel || variable.role == Role::NormScale) return ".weight";
  if (variable.role != Role::Statistic) return ".bias";
  return variable.name.ends_with("mean") ? ".running_mean" : ".running_var";
}

bool has_prefix(const ForeignWeights& weights, const std::string& prefix) {
  const auto next = weights.shapes.lower_bound(prefix);
  return next != weights.shapes.end() && next->first.starts_with(prefix);
}

/// Sizes the layers of one block.
struct SizeReader {
  const ForeignWeights& weights;
  const TimmNaming& naming;
  std::string scope;

  /// Of a kernel's [outputs, inputs of a group, taps...].
  std::optional<int> axis(const std::string& layer, size_t index) const {
    const auto found = weights.shapes.find(timm_module(scope + "/" + layer, naming) + ".weight");
    if (found == weights.shapes.end() || found->second.size() <= index || found->second[index] < 1)
      return std::nullopt;
    return clamped_size(found->second[index]);
  }

  void read(Conv& layer, int inputs) const {
    layer.filters = axis(layer.name, 0).value_or(layer.filters);
    const std::optional<int> group_inputs = axis(layer.name, 1);
    const int groups = group_inputs ? inputs / *group_inputs : layer.groups;
    layer.groups = groups > 1 && inputs % groups == 0 && layer.filters % groups == 0 ? groups : 1;
  }

  void read(MixedConv& layer, int /*inputs*/) const {
    int64_t filters = 0;
    for (size_t part = 0; part < layer.sizes.size(); ++part) {
      const std::optional<int> outputs = axis(fmt::format("{}/{}", layer.name, part), 0);
      if (!outputs) return;
      filters += *outputs;
    }
    layer.filters = clamped_size(filters);
  }

  void read(Dense& layer, int /*inputs*/) const { layer.units = axis(layer.name, 0).value_or(layer.units); }
  void read(SqueezeExcite& layer, int /*inputs*/) const {
    layer.units = axis(layer.reduce, 0).value_or(layer.units);
  }
  void read(Eca& layer, int /*inputs*/) const { layer.size = axis(layer.name, 2).value_or(layer.size); }
  static void read(Norm& /*layer*/, int /*inputs*/) {}
  static void read(Pool& /*layer*/, int /*inputs*/) {}

  /// Returns the channels that come out.
  int read_all(Layers& layers, int channels) const {
    for (Layer& layer : layers) {
      std::visit([&](auto& kind) { read(kind, channels); }, layer);
      channels = output_channels(layer, channels);
    }
    return channels;
  }
};

}  // namespace

Depths depths_of(const ForeignWeights& weights, const TimmNaming& naming) {
  Depths depths;
  for (int stage = 0; has_prefix(weights, block_prefix(naming, stage, 0)); ++stage) {
    int blocks = 1;
    while (has_prefix(weights, block_prefix(naming, stage, blocks))) ++blocks;
    depths.push_back(blocks);
  }
  return depths;
}

void take_sizes(Layout& layout, const ForeignWeights& weights, const TimmNaming& naming) {
  int channels = 1;  // whatever the images have, the first convolution has one group
  for (Block& block : layout.blocks) {
    const SizeReader reader = {weights, naming, block.scope};
    reader.read_all(block.shortcut, channels);
    channels = reader.read_all(block.branch, channels);
  }
  const auto classifier = weights.shapes.find(naming.classifier + std::string(".weight"));
  if (classifier != weights.shapes.end() && !classifier->second.empty())
    layout.classes = clamped_size(classifier->second[0]);
}

std::string timm_tensor(const Variable& variable, const TimmNaming& naming) {
  return timm_module(variable.name.substr(0, variable.name.rfind('/')), naming) + torch_suffix(variable);
}

}  // namespace resnet::convnet
