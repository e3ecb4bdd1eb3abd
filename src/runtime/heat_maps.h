#pragma once

#include "data/split.h"
#include "runtime/predictor.h"

namespace resnet {

struct HeatMap {
  Tensor evidence;   ///< F32 [rows, columns] over the model's input: see runtime/evidence.h
  std::string jpeg;  ///< the whole photo, with that drawn on it
};

/// Where `example` has its evidence for the logit `index`. A photo whose longer side is more than `max_side`
/// is drawn at that size. Throws BadImage, or Error if the model has no heat maps.
HeatMap make_heat_map(Predictor& predictor, const Example& example, int index, int max_side);

}  // namespace resnet
