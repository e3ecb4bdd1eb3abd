#include "app/device_flags.h"

namespace resnet {

void DeviceFlags::add_to(Flags& flags) {
  flags.heading("Device");
  flags.add("device", options_.device, "Where to compute.")
      .choices({"auto", "cpu", "gpu", "tpu", "xla-cpu"})
      .prominent();
  flags.add("threads", options_.threads, "Threads of the cpu device; 0 means every core.")
      .range(0, 4096)
      .alias("intra_op_parallelism_threads")
      .alias("intra");
}

}  // namespace resnet
