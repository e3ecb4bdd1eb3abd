#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>

#include "io/google/storage.h"

namespace resnet::cloud {

/// An object that its holder keeps rewriting. One that has stood still for `timeout_seconds()` may be taken
/// over. No clocks are compared, and generations decide every race.
class Lease {
 public:
  /// Null if a living process holds it. May wait for it to lapse.
  static std::unique_ptr<Lease> try_acquire(const std::string& path, const std::string& holder);

  Lease(Object held, std::string holder);
  ~Lease();
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;

  /// False if someone has taken it over.
  bool still_held();

 private:
  void keep_renewing();

  const std::string holder_;
  std::mutex mutex_;
  std::condition_variable released_;
  std::optional<Object> held_;
  bool releasing_ = false;
  std::thread renewer_;
};

}  // namespace resnet::cloud
