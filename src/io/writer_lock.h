#pragma once

#include <memory>
#include <optional>
#include <string>

namespace resnet {

class Descriptor;
namespace cloud {
class Lease;
}

/// Admits one writer at a time. Released with the object or with the process, however that ends: in Cloud
/// Storage, some seconds later.
class WriterLock {
 public:
  /// Locks the file `path`, making it if need be. Nothing if someone else holds it.
  static std::optional<WriterLock> try_acquire(const std::string& path);
  /// Waits for its turn.
  static WriterLock acquire(const std::string& path);
  /// Who holds or last held the lock, such as "process 412 on host7".
  static std::string holder(const std::string& path);

  /// Throws IoError if a local lock's file has been removed or replaced, as it is with its folder. It is
  /// cheap.
  void require_in_place() const;
  /// The same, and also if another writer has taken over after this one was cut off from Cloud Storage.
  void require_held() const;

 private:
  static std::optional<WriterLock> lock(const std::string& path, bool wait);

  std::string path_;
  std::shared_ptr<Descriptor> file_;
  std::shared_ptr<cloud::Lease> lease_;
};

}  // namespace resnet
