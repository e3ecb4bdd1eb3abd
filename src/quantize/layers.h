#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"

namespace resnet {

/// A convolution, or a dense layer over tokens, that can run in int8.
struct QuantizableLayer {
  std::string name;  ///< distinct
  ValueId input = 0, kernel = 0, result = 0;
  WindowAttrs window;
  int64_t channels = 0, filters = 0;

  int64_t taps() const { return int64_t{window.height} * window.width; }
  int64_t depth() const { return taps() * channels; }
  int64_t pixels() const { return window.output_height() * window.output_width(); }
  /// For one image.
  double multiplications() const { return static_cast<double>(pixels() * depth() * filters); }
};

/// In the graph's order. Grouped convolutions and layers over a single pixel gain too little, and are left
/// out.
std::vector<QuantizableLayer> quantizable_layers(const Graph& inference);

}  // namespace resnet
