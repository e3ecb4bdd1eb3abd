#include "io/writer_lock.h"

#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "core/machine.h"
#include "io/descriptor.h"
#include "io/file.h"
#include "io/google/lease.h"

namespace resnet {

std::optional<WriterLock> WriterLock::lock(const std::string& path, bool wait) {
  const std::string self = fmt::format("process {} on {}", getpid(), host_name());
  WriterLock held;
  held.path_ = path;
  if (is_remote(path)) {
    held.lease_ = cloud::Lease::try_acquire(canonical_path(path), self);
    return held.lease_ ? std::optional(held) : std::nullopt;
  }
  held.file_ = std::make_shared<Descriptor>(path, O_RDWR | O_CREAT, "write");
  const int file = held.file_->number();
  while (flock(file, LOCK_EX | (wait ? 0 : LOCK_NB)) != 0) {
    if (errno == EWOULDBLOCK) return std::nullopt;
    // Some cluster file systems have no locks, and refusing to run there would help nobody.
    if (errno == ENOLCK || errno == ENOSYS || errno == EOPNOTSUPP) break;
    if (errno != EINTR) fail_io(path, "lock");
  }
  if (ftruncate(file, 0) != 0) fail_io(path, "write");
  write_all(file, self, path);
  return held;
}

std::optional<WriterLock> WriterLock::try_acquire(const std::string& path) { return lock(path, false); }

WriterLock WriterLock::acquire(const std::string& path) {
  for (;;) {
    if (auto held = lock(path, true)) return std::move(*held);
  }
}

std::string WriterLock::holder(const std::string& path) {
  try {
    const std::string text = read_file(path);
    if (!text.empty()) return text.substr(0, text.find('\n'));
  } catch (const IoError&) {
    return "another process";  // it has just been renewed or released
  }
  return "another process";
}

void WriterLock::require_in_place() const {
  if (!file_) return;
  struct stat held = {}, named = {};
  const bool exists = stat(path_.c_str(), &named) == 0;
  if (!exists && errno != ENOENT && errno != ENOTDIR) return;  // a passing fault says nothing of the lock
  if (exists && fstat(file_->number(), &held) == 0 && held.st_dev == named.st_dev &&
      held.st_ino == named.st_ino)
    return;
  throw IoError(
      fmt::format("{}: was removed or replaced while in use{}, so this process writes no more there",
                  parent_path(path_), exists ? ", and is now locked by " + holder(path_) : ""));
}

void WriterLock::require_held() const {
  require_in_place();
  if (lease_ && !lease_->still_held()) {
    throw IoError(fmt::format("{}: was taken over by {}, so this process writes no more; let that one go on",
                              path_, holder(path_)));
  }
}

}  // namespace resnet
