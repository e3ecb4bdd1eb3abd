#include "runtime/monitor.h"

namespace resnet {

Monitor::Monitor(const Host& host) : host_(host) {}

Context Monitor::context(const std::optional<std::string>& cache_dir) const {
  const auto on_notice = [observers = host_.observers, turn = turn_, leads = host_.group->leads()](
                             Severity severity, std::string_view line) {
    if (severity == Severity::Notice && !leads) return;
    const std::scoped_lock lock(*turn);
    for (Observer* observer : observers) observer->on_message(line);
  };
  return {on_notice, cache_dir.value_or("")};
}

void Monitor::poll() const {
  if (interrupted()) throw Interrupted();
}

void Monitor::poll_alone() const {
  if (asked_to_stop()) throw Interrupted();
}

}  // namespace resnet
