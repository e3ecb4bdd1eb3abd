#pragma once

#include <string>

#include "io/progress.h"

namespace resnet {

/// Fetches "cifar10", "cifar100" or "fashion-mnist" into `folder`, verifies it and unpacks it. Goes on from
/// what an earlier call fetched. `mirror`, unless empty, is the address of a folder that has the files
/// under their usual names, or of CIFAR's archive itself. `progress` is in bytes, over all the files.
void download_dataset(const std::string& name, const std::string& folder, const std::string& mirror,
                      const Progress& progress);

}  // namespace resnet
