#pragma once

#include "inspect/audit/findings.h"

namespace resnet {

/// One HTML page with thumbnails of the first findings. It needs no network and runs no script.
std::string findings_page(const std::string& title, const Findings& findings,
                          const std::vector<std::string>& class_names, const PixelRules& rules);

}  // namespace resnet
