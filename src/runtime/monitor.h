#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "core/context.h"
#include "runtime/host.h"

namespace resnet {

/// Thrown by `Monitor::poll`. Training catches it and saves. It is no Error, so that nothing on its way takes
/// it for a failure.
struct Interrupted {};

/// The library's side of a Host: it tells the observers, and asks whether to stop.
class Monitor {
 public:
  explicit Monitor(const Host& host = {});

  /// In which notices become the observers' messages.
  Context context(const std::optional<std::string>& cache_dir = {}) const;

  /// Adds an observer of the run's own, such as TensorBoard's log. It hears no messages.
  void attach(std::shared_ptr<Observer> observer) { attached_.push_back(std::move(observer)); }

  /// Calls a method of Observer on every observer.
  template <class Method, class... Arguments>
  void tell(Method method, const Arguments&... arguments) const {
    // Without the lock, since these may wait for a thread that has a message to give.
    for (const auto& observer : attached_) ((*observer).*method)(arguments...);
    const std::scoped_lock lock(*turn_);
    for (Observer* observer : host_.observers) (observer->*method)(arguments...);
  }
  void progress(const ProgressReport& report) const { tell(&Observer::on_progress, report); }

  /// Both are collective, and say yes on every rank once any rank was asked to stop.
  bool interrupted() const { return host_.group->any(asked_to_stop()); }
  void poll() const;
  /// For work that this rank does alone.
  void poll_alone() const;

 private:
  bool asked_to_stop() const { return host_.stop_requested && host_.stop_requested(); }

  Host host_;
  // Recursive, since an observer may call what has a message of its own.
  std::shared_ptr<std::recursive_mutex> turn_ = std::make_shared<std::recursive_mutex>();
  std::vector<std::shared_ptr<Observer>> attached_;
};

}  // namespace resnet
