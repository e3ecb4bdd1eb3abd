#include "runtime/run_lock.h"

#include "core/error.h"
#include "data/sources/layout.h"
#include "io/file.h"

namespace resnet {

WriterLock lock_run_folder(const std::string& folder) {
  require_writable_folder(folder);
  const std::string file = join_path(folder, kLockFile);
  std::optional<WriterLock> lock = WriterLock::try_acquire(file);
  if (!lock) {
    fail("{}: another trainer is using it ({}); wait for that one, or choose another --model_dir", folder,
         WriterLock::holder(file));
  }
  return std::move(*lock);
}

}  // namespace resnet
