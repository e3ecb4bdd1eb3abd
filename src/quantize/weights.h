#pragma once

#include "quantize/moments.h"

namespace resnet {

/// As `quantized_conv2d` takes them.
struct QuantizedWeights {
  Tensor kernel, filter_scale;
};

/// Folds the input's scales into `kernel`, and rounds it within the limit on quads.
/// Each weight's error is made up for by those still to be rounded, as far as their inputs go together
/// (GPTQ: Frantar et al. 2022).
QuantizedWeights quantize_weights(const QuantizableLayer& layer, const Tensor& kernel,
                                  const Tensor& input_scale, const std::vector<MomentBlock>& moments,
                                  ThreadPool& pool);

}  // namespace resnet
