#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "serve/servable.h"

namespace resnet::serve {

struct VersionStatus {
  /// With TensorFlow Serving's numbers.
  enum class State { Loading = 20, Available = 30, End = 50 };
  int64_t version = 0;
  State state = State::Loading;
  std::string error;  ///< empty unless it failed to load
};

/// Keeps the highest version under the base path that loads.
class Repository {
 public:
  /// Throws Error if no version loads. The references must outlive the object.
  Repository(const Options& options, Telemetry& telemetry);

  /// Loads any better version and swaps it in. One that fails is reported, and tried again once it changes.
  /// For one thread.
  void refresh();

  /// These two are safe from any thread. A version lives as long as a request holds it.
  std::shared_ptr<Servable> current() const;
  /// Of the versions met lately, highest first.
  std::vector<VersionStatus> statuses() const;

 private:
  struct Record {
    VersionStatus status;
    uint64_t file_version = 0;
  };
  std::vector<ExportedVersion> versions() const;
  bool load(const ExportedVersion& version, uint64_t file_version);
  void record(const Record& record);

  const Options& options_;
  Telemetry& telemetry_;
  mutable std::mutex mutex_;
  std::shared_ptr<Servable> current_;
  std::map<int64_t, Record, std::greater<>> records_;
  std::vector<std::shared_ptr<Servable>> retired_;
};

}  // namespace resnet::serve
