#pragma once

#include "core/json.h"
#include "inspect/calibrate/calibrate_run.h"

/// What `calibrate` chose, and the scores before and after.
namespace resnet {

OrderedJson calibration_json(const CalibrationResult& result);
void print_calibration(const CalibrationResult& result);

}  // namespace resnet
