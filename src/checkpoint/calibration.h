#pragma once

#include <string>

#include "resnet/calibration.h"

namespace resnet {

/// For people, such as "temperature 1.3, 2 thresholds".
std::string describe(const Calibration& calibration);

/// JSON text and back, without the references. Parsing throws on a key that this release does not know.
std::string serialize_calibration(const Calibration& calibration);
Calibration parse_calibration(const std::string& json);

}  // namespace resnet
