#pragma once

#include <mutex>
#include <stop_token>
#include <string>
#include <tuple>
#include <vector>

#include "resnet/observer.h"

namespace resnet::python {

/// What passes between one call of the library and the Python thread that waits for it. That thread comes to
/// look, so no thread of the library ever needs the interpreter's lock.
class Call : public Observer {
 public:
  /// As the library's `ProgressReport`, and then a detail such as the loss.
  using Progress = std::tuple<std::string, int64_t, int64_t, std::string, std::string>;

  Controls controls() { return {.observers = {this}, .stop = stop_.get_token()}; }
  void request_stop() { stop_.request_stop(); }

  /// Those since the last time.
  std::vector<std::string> take_messages();
  /// The activity is empty until one begins.
  Progress progress() const;

  void on_message(std::string_view line) override;
  void on_progress(const ProgressReport& report) override;
  void on_step(const StepReport& step) override;

 private:
  std::stop_source stop_;
  mutable std::mutex mutex_;
  std::vector<std::string> messages_;
  Progress progress_;
  std::string loss_;
};

}  // namespace resnet::python
