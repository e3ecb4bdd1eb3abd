#include "train/run/int8_export.h"

#include <fmt/format.h>

#include "core/error.h"
#include "core/notice.h"
#include "graph/quantization.h"
#include "runtime/device.h"
#include "settings/model_data.h"
#include "tasks/metrics.h"
#include "train/run/int8_sample.h"

namespace resnet {
namespace {

constexpr double kGoodAgreement = 0.98, kLeastAgreement = 0.95;

void judge(const QuantizationReport& report, const Checkpoint& model) {
  const auto [low, high] = wilson_interval(report.agreed, report.checked);
  const std::string agreement = fmt::format(
      "gives the float model's answer on {} of {} other images: {:.1f}% (95% interval {:.1f} to {:.1f})",
      report.agreed, report.checked, 100 * report.agreement(), 100 * low, 100 * high);
  if (report.agreement() < kLeastAgreement) {
    fail(
        "{}: in int8 it {}, and an export needs {:.0f}%. Nothing was written; give more images that are like "
        "those it will see, or export without --int8",
        model.path, agreement, 100 * kLeastAgreement);
  }
  if (const std::optional<LostClass>& lost = report.lost_class) {
    fail(
        "{}: in int8 it answers '{}' for only {} of the {} images for which the float model does. Nothing "
        "was written; give more images of that class, or export without --int8",
        model.path, model.classes[lost->index], lost->kept, lost->images);
  }
  if (!report.float_layers.empty())
    notice("These sensitive layers stay in float: {}.", fmt::join(report.float_layers, ", "));
  notice("With {} layers in int8, the model {}.", report.int8_layers, agreement);
  if (report.agreement() < kGoodAgreement)
    warn("That is below {:.0f}%. Score the export with `resnet eval` before you rely on it.",
         100 * kGoodAgreement);
}

}  // namespace

Quantization quantize_for_export(const Checkpoint& model, const ExportConfig& config, const Host& host,
                                 const Monitor& monitor) {
  if (is_quantized(model.inference))
    fail("{}: is in int8 already; leave --int8 out, or name the float model", model.path);
  const bool is_a_run = !model.progress.empty();
  if (!config.data_dir && !is_a_run)
    fail_usage("--int8 needs --data_dir: images like those that the model will see");
  EvaluateConfig source;
  source.data_dir = config.data_dir;
  const DataOptions options = find_model_data(source, model, host).options;
  const OnProgress on_progress = [&](std::string_view activity, int64_t done, int64_t total) {
    monitor.poll_alone();
    monitor.progress({activity, done, total});
  };
  const auto answers_for = [&](Images images) {
    return float_answers(model, images, *open_device({.device = "cpu"}), on_progress);
  };
  const QuantizationImages images = sample_for_int8(options, model, answers_for, monitor);

  notice("Calibrating for int8 on {} images.", images.calibration.size());
  const LevelForm form = config.symmetric.value() ? LevelForm::Symmetric : LevelForm::ForEachChannel;
  Quantization result = quantize_model(model, images, *open_device({.device = "cpu"}), on_progress, form);
  judge(result.report, model);
  return result;
}

}  // namespace resnet
