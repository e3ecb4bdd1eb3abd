#pragma once

#include "core/json.h"
#include "resnet/check.h"

/// What `check` has counted and found.
namespace resnet {

OrderedJson check_json(const CheckResult& result);
void print_check(const CheckResult& result);

}  // namespace resnet
