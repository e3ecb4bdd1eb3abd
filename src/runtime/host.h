#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "cluster/group.h"
#include "resnet/observer.h"

namespace resnet {

/// What the program around the library lends to one call. A user's `Controls` give the first two; the
/// command, which owns its process, gives the rest as well.
struct Host {
  std::vector<Observer*> observers;
  std::function<bool()> stop_requested;
  Group* group = &solo();
  /// See `DeviceOptions`.
  std::function<void(const std::string& name, const std::string& value)> set_environment;
  /// The options of `Model` that the user left out. They take the values that a run has recorded.
  std::set<std::string> omitted_options;
};

inline Host host_of(const Controls& controls) {
  return {controls.observers, [stop = controls.stop] { return stop.stop_requested(); }};
}

}  // namespace resnet
