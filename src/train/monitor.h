#pragma once

#include <cstdint>
#include <string_view>

namespace resnet {

/// Thrown by `Monitor::poll`. Training catches it and saves.
struct Interrupted {};

/// Watches long work, and may end it. By default it does neither.
class Monitor {
 public:
  virtual ~Monitor() = default;

  /// Told often how many examples of an activity, such as "Training", are done; first when it begins.
  virtual void progress(std::string_view /*activity*/, int64_t /*done*/, int64_t /*total*/,
                        std::string_view /*detail*/) {}
  virtual bool interrupted() const { return false; }

  void poll() const {
    if (interrupted()) throw Interrupted();
  }
};

}  // namespace resnet
