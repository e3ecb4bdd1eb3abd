#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "graph/backend.h"
#include "quantize/ranges.h"
#include "quantize/weights.h"

namespace resnet {

/// Each is a batch of one, as the model's preprocessing makes it.
using Images = std::span<const Tensor>;

/// Hears how far an activity has come. It may throw, to stop the work.
using OnProgress = std::function<void(std::string_view activity, int64_t done, int64_t total)>;

struct QuantizedLayer : QuantizableLayer {
  Levels input_levels;  ///< the same for all layers with one input
  QuantizedWeights weights;
};

/// Runs the float model, whose variables `backend` has, and quantises every layer by what it read.
/// Throws Error if a value is not finite.
std::vector<QuantizedLayer> calibrate_layers(const Graph& inference,
                                             const std::vector<QuantizableLayer>& layers, Backend& backend,
                                             Images images, const OnProgress& on_progress,
                                             LevelForm form = LevelForm::ForEachChannel);

}  // namespace resnet
