#include "nn/layer_decay.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace resnet {
namespace {

std::string layer_of(const std::string& variable) {
  const size_t block = variable.find("/block");
  return variable.substr(0, variable.find('/', block == std::string::npos ? 0 : block + 1));
}

/// From the input on.
std::vector<std::string> layers_of(const Graph& model) {
  std::vector<std::string> layers;
  for (const Variable& variable : model.variables()) {
    if (variable.role == Role::State) continue;
    const std::string layer = layer_of(variable.name);
    if (std::ranges::count(layers, layer) == 0) layers.push_back(layer);
  }
  return layers;
}

}  // namespace

int layer_count(const Graph& model) { return static_cast<int>(layers_of(model).size()); }

std::map<std::string, double> layer_rate_scales(const Graph& model, double decay) {
  const std::vector<std::string> layers = layers_of(model);
  std::map<std::string, double> scales;
  for (const Variable& variable : model.variables()) {
    if (variable.role == Role::State) continue;
    const auto later_layers = layers.end() - std::ranges::find(layers, layer_of(variable.name)) - 1;
    scales[variable.name] = std::pow(decay, later_layers);
  }
  return scales;
}

}  // namespace resnet
