#pragma once

#include "core/json.h"
#include "inspect/audit/findings.h"

/// What `check --pretrained` has found, as problems like any other.
namespace resnet {

/// Appends them all to the array `problems`.
void add_findings(OrderedJson& problems, const Findings& findings,
                  const std::vector<std::string>& class_names);

/// Prints the first few of each kind.
void print_findings(const Findings& findings, const std::vector<std::string>& class_names);

}  // namespace resnet
