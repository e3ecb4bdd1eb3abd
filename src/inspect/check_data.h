#pragma once

#include "data/dataset.h"
#include "resnet/check.h"
#include "runtime/monitor.h"

namespace resnet {

/// The work of `check`, on the data that `options` name. `config` is valid. Throws Interrupted.
CheckResult check_data(const CheckConfig& config, const DataOptions& options, const Host& host,
                       const Monitor& monitor);

}  // namespace resnet
