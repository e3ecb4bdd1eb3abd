#include "backends/cpu/updates.h"

#include <algorithm>
#include <unordered_map>

#include "backends/cpu/kernels/formula.h"

namespace resnet::cpu {

void add_updates(Plan& plan, const std::vector<Update>& updates) {
  std::unordered_map<const Buffer*, size_t> last_read, written;
  for (size_t index = 0; index < plan.steps.size(); ++index) {
    for (const Buffer* buffer : plan.steps[index].reads) last_read[buffer] = index;
    for (const Buffer* buffer : plan.steps[index].writes) written[buffer] = index;
  }
  const auto can_overwrite = [&](const Update& update) {
    if (update.next->home != Buffer::Home::Arena || !written.contains(update.next)) return false;
    const size_t writer = written[update.next];
    if (!last_read.contains(update.variable) || last_read[update.variable] < writer) return true;
    return last_read[update.variable] == writer &&
           std::ranges::count(plan.steps[writer].overwritable, update.variable) > 0;
  };
  for (const Update& update : updates) {
    if (can_overwrite(update)) {
      *update.next = *update.variable;
    } else {
      add_copy(plan, update.next, update.variable);
    }
  }
}

}  // namespace resnet::cpu
