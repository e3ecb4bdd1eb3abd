#pragma once

#include "core/error.h"
#include "runtime/monitor.h"

namespace resnet {

/// Runs `work`, and turns the exceptions that are our own into public ones.
template <class Work>
auto with_public_errors(const Work& work) {
  try {
    return work();
  } catch (const Interrupted&) {
    throw Stopped("stopped on request, before there was a result");
  } catch (const OutOfResources& error) {
    throw Error(error.what());
  }
}

}  // namespace resnet
