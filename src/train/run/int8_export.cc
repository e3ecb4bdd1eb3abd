#include "train/run/int8_export.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "core/error.h"
#include "core/notice.h"
#include "core/random.h"
#include "data/loader/loader.h"
#include "data/unlabelled.h"
#include "graph/quantization.h"
#include "runtime/device.h"
#include "settings/model_data.h"
#include "tasks/metrics.h"

namespace resnet {
namespace {

constexpr int64_t kFewestImages = 20;  // for each of the three uses
constexpr int64_t kMostCalibrationImages = 128, kMostTuningImages = 128, kMostCheckImages = 400;
constexpr double kGoodAgreement = 0.98, kLeastAgreement = 0.95;

// Up to `count` of the split's usable images, in random order.
std::vector<Tensor> load_sample(const DataSplit& split, int64_t count, const Preprocessing& preprocessing,
                                const Monitor& monitor) {
  if (split.empty()) return {};
  std::vector<int64_t> order(split.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [](int64_t index) { return mix_bits(index + 1); });
  order.resize(std::min(count, split.size()));

  std::vector<Tensor> images;
  const BatchSource batches = single_pass(subset(split, order), {preprocessing});
  while (const std::optional<Batch> batch = batches()) {
    monitor.poll_alone();
    if (batch->indices[0] != Batch::kNoExample) images.push_back(batch->images.clone());
  }
  return images;
}

std::vector<Tensor> take_last(std::vector<Tensor>& images, int64_t count) {
  std::vector<Tensor> taken(images.end() - count, images.end());
  images.resize(images.size() - taken.size());
  return taken;
}

// A model is surer of the images that it was trained on, so it is judged on validation images if there are
// enough.
QuantizationImages sample_images(const DataOptions& options, const Preprocessing& preprocessing,
                                 const Monitor& monitor) {
  const Dataset data = open_images(options);
  const auto load = [&](const DataSplit& split, int64_t count) {
    return load_sample(split, count, preprocessing, monitor);
  };
  QuantizationImages images;
  if (data.train.size() >= kFewestImages && data.validation.size() >= 3 * kFewestImages) {
    images.calibration = load(data.train, kMostCalibrationImages);
    images.check = load(data.validation, kMostTuningImages + kMostCheckImages);
  } else {
    images.check = load(concatenation({data.train, data.validation}),
                        kMostCalibrationImages + kMostTuningImages + kMostCheckImages);
    images.calibration =
        take_last(images.check, std::min(std::ssize(images.check) / 3, kMostCalibrationImages));
  }
  const int64_t third = std::max(std::ssize(images.check) / 3, kFewestImages);
  images.tuning = take_last(images.check, std::min({third, kMostTuningImages, std::ssize(images.check)}));
  if (std::min(std::ssize(images.calibration), std::ssize(images.check)) < kFewestImages) {
    fail(
        "{}: has too few usable images; --int8 needs at least {}, to calibrate on some and check on others. "
        "They need no labels",
        options.data_dir.empty() ? "the data" : options.data_dir, 3 * kFewestImages);
  }
  return images;
}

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
  const QuantizationImages images = sample_images(options, model.preprocessing, monitor);

  notice("Calibrating for int8 on {} images.", images.calibration.size());
  const auto on_progress = [&](std::string_view activity, int64_t done, int64_t total) {
    monitor.poll_alone();
    monitor.progress({activity, done, total});
  };
  Quantization result = quantize_model(model, images, *open_device({.device = "cpu"}), on_progress);
  judge(result.report, model);
  return result;
}

}  // namespace resnet
