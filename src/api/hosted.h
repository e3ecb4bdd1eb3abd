#pragma once

#include "resnet/calibrate.h"
#include "resnet/check.h"
#include "resnet/convert.h"
#include "runtime/host.h"

/// The public functions of these names, for the command: it owns its process, and so has more to lend than
/// `Controls`.
namespace resnet {

CheckResult check(CheckConfig config, const Host& host);

CalibrationResult calibrate(CalibrateConfig config, const Host& host);
std::string undo_calibration(CalibrateConfig config, const Host& host);

/// Collective: the ranks share the work.
ConvertCounts convert(ConvertConfig config, const Host& host);

}  // namespace resnet
