#include "train/scoring.h"

#include "core/dtype.h"
#include "core/error.h"
#include "core/notice.h"
#include "train/config/setting.h"

namespace resnet {

Metrics score_split(ForwardPass& pass, const BatchSource& batches, const DataSplit& split,
                    const CheckpointInfo& model, const Model& custom, const Monitor& monitor) {
  const std::unique_ptr<Scorer> scorer =
      task_named(model.task).scorer(split, static_cast<int>(model.classes.size()), custom.metrics);
  const auto score = [&](std::span<const float> logits, int64_t example) { scorer->add(logits, example); };
  pass.run(batches, score, "Evaluating", split.size(), monitor);
  Metrics metrics = scorer->result();
  if (metrics.examples == 0) {
    fail("none of the {} validation images could be decoded; `resnet check` lists what is wrong",
         split.size());
  }
  metrics.skipped = split.size() - metrics.examples;
  metrics.synthetic = trained_on_synthetic_data(model);
  for (size_t index = 0; index < metrics.classes.size(); ++index)
    metrics.classes[index].name = model.classes[index];
  return metrics;
}

void notice_if_not_faster(const Backend& backend, DType dtype) {
  if (!is_half(dtype) || backend.accelerates(dtype)) return;
  notice("{} gives right results on {}, but will not be faster than fp32.", compute_type_name(dtype),
         backend.description());
}

}  // namespace resnet
