#pragma once

#include <string>

#include "io/writer_lock.h"

namespace resnet {

/// Makes the caller the one writer of a run's folder. Throws Error if it has another.
WriterLock lock_run_folder(const std::string& folder);

}  // namespace resnet
