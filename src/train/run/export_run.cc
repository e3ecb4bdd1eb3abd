#include "train/run/export_run.h"

#include "core/error.h"
#include "core/machine.h"
#include "core/notice.h"
#include "data/public_record.h"
#include "io/file.h"
#include "models/family.h"
#include "runtime/open_model.h"
#include "runtime/predictor.h"
#include "settings/options.h"
#include "settings/table.h"
#include "train/run/int8_export.h"

namespace resnet {
namespace {

// A rule that averages over several neighbours holds the features of single images, each of which would
// match its photo exactly.
void require_anonymous_references(const Checkpoint& model) {
  const std::optional<UnknownRule>& rule = model.calibration.unknown;
  if (!rule || rule->neighbours == 1) return;
  fail(
      "{}: its rule for unknown images holds the features of single training images, by which an export "
      "would give them away; repeat `resnet calibrate --unknown` on its run, and export that",
      model.path);
}

}  // namespace

ExportResult run_export(ExportConfig config, const Host& host) {
  const Monitor monitor(host);
  const ContextScope scope(monitor.context(config.cache_dir));
  SettingList list = settings_of(config);
  list.validate();
  list.fill_defaults();
  const ExportOptions options = export_options(config);  // wrong usage comes before any download
  if (config.data_dir && !config.int8.value()) notice("--data_dir has no effect without --int8.");
  if (config.symmetric.value() && !config.int8.value())
    fail_usage("--symmetric is a form of --int8; add that");
  const Checkpoint model = open_model(model_name_in(config), monitor);
  require_classifier(model);
  require_anonymous_references(model);
  if (config.int8.value() && model.readout.alarm)
    fail_usage("{}: its threshold holds only for the scores of the float model; leave --int8 out",
               model.path);
  monitor.poll_alone();
  notice("Exporting {} at step {}.", describe_model(model), model.step);
  if (!config.int8.value()) return {write_export(model, options)};
  require_exportable(model, options);  // before the minutes that calibrating may take
  const auto [quantized, report] = quantize_for_export(model, config, host, monitor);
  return {write_export(quantized, options), report};
}

std::map<std::string, int64_t> bytes_of_export(const std::string& folder) {
  std::map<std::string, int64_t> bytes;
  for (const std::string& name : list_folder(folder))
    bytes[name] = file_info(join_path(folder, name)).value_or(FileInfo()).size;
  return bytes;
}

std::string write_export(const Checkpoint& trained, const ExportOptions& options) {
  require_anonymous_references(trained);
  Checkpoint model = trained;
  model.data_record = public_record(trained.data_record);
  const Probe probe = Predictor(model, open_device({.device = "cpu"}), DType::F32).make_probe();
  std::string folder = export_model(model, probe, options);
  for (const auto& [name, bytes] : bytes_of_export(folder))
    notice("Wrote {}: {}.", name, format_bytes(bytes));
  const PixelRules& rules = model.preprocessing.pixel_rules;
  if (options.saved_model)
    notice(
        "The SavedModel takes JPEG, PNG and opaque GIF files. `resnet serve` takes all that training does.");
  if (rules.range) {
    notice(
        "The pixel range of {} to {} is applied to image files. Inputs that take numbers, as ONNX's does, "
        "want them scaled from that range to 0 to 255.",
        rules.range->low, rules.range->high);
  }
  return folder;
}

std::optional<ExportConfig> export_config_of(const TrainConfig& config) {
  if (!config.export_dir) return std::nullopt;
  ExportConfig exported = {.export_dir = config.export_dir,
                           .format = config.format,
                           .image_bytes_as_serving_input = config.image_bytes_as_serving_input};
  settings_of(exported).fill_defaults();
  return exported;
}

}  // namespace resnet
