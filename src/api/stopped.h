#pragma once

#include "train/monitor.h"

namespace resnet {

/// Runs `work`, and turns its interruption into the public exception.
template <class Work>
auto unless_stopped(const Work& work) {
  try {
    return work();
  } catch (const Interrupted&) {
    throw Stopped("stopped on request, before there was a result");
  }
}

}  // namespace resnet
