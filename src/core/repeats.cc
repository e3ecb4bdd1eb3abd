#include "core/repeats.h"

#include <memory>
#include <mutex>
#include <set>

namespace resnet {

Context without_repeats(Context context) {
  struct Said {
    std::mutex mutex;
    std::set<std::string> lines;
  };
  context.on_notice = [tell = context.on_notice, said = std::make_shared<Said>()](Severity severity,
                                                                                  std::string_view line) {
    const std::scoped_lock lock(said->mutex);
    if (said->lines.emplace(line).second && tell) tell(severity, line);
  };
  return context;
}

}  // namespace resnet
