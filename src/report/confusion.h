#pragma once

#include "report/report.h"

namespace resnet {

/// The report's confusion matrix, and its list of the largest confusions.
std::string confusion_section(const Report& report);

}  // namespace resnet
