#pragma once

#include "models/import/pretrained.h"
#include "runtime/monitor.h"

namespace resnet {

/// Shows a download's progress, and ends it with Interrupted when asked. `monitor` must outlive it.
inline DownloadWatcher download_watcher(const Monitor& monitor) {
  return [&monitor](const std::string& weights) -> Progress {
    return [&monitor, activity = "Downloading " + weights](int64_t done, int64_t total) {
      monitor.poll_alone();
      monitor.progress({activity, done, total, "bytes"});
    };
  };
}

}  // namespace resnet
