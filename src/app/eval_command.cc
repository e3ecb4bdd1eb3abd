#include "app/commands.h"
#include "app/device_flags.h"
#include "app/evaluation.h"
#include "core/error.h"

namespace resnet {

int run_eval(Invocation& invocation) {
  Flags& flags = invocation.flags;
  EvaluationRequest request;
  DataFlags data;
  DeviceFlags device;
  flags.heading("Model");
  request.model.add_to(flags);
  data.add_evaluation_to(flags);
  flags.heading("Evaluation");
  flags.add("report", request.report, "Write an HTML page with the confusion matrix and the worst mistakes.")
      .path()
      .prominent();
  flags.add("watch", request.watch, "Score each new checkpoint, until the run is finished.").prominent();
  flags
      .add("eval_timeout", request.timeout,
           "Seconds that --watch waits for a new checkpoint; by default for ever.")
      .range(0);
  flags
      .add("batch_size", request.batch_size,
           "The most images scored at once. Every image counts, whatever it is.")
      .range(1)
      .alias("eval_batch_size")
      .alias("bs");
  flags.add("dtype", request.dtype, "fp32, bf16 or fp16: the type of convolutions and products.")
      .alias("dt")
      .alias("precision");
  device.add_to(flags);
  flags.parse();
  if (request.timeout && !request.watch) fail_usage("--eval_timeout needs --watch");
  data.apply(flags, invocation.custom_model);
  complete_bigtable(flags, data.options.bigtable);
  request.custom = invocation.custom_model;
  request.device = device.options(*invocation.group);
  evaluate_models(request, flags, data);
  return 0;
}

}  // namespace resnet
