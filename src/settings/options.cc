#include "settings/options.h"

#include <algorithm>

#include <fmt/format.h>

#include "core/environment.h"
#include "core/error.h"
#include "tasks/task.h"

namespace resnet {
namespace {

BigtableOptions bigtable_options(const DataConfig& c) {
  const BigtableOptions usual;
  return {.project = c.bigtable_project.value_or(""),
          .instance = c.bigtable_instance.value_or(""),
          .table = c.bigtable_table.value_or(usual.table),
          .train_prefix = c.bigtable_train_prefix.value_or(usual.train_prefix),
          .eval_prefix = c.bigtable_eval_prefix.value_or(usual.eval_prefix),
          .column_family = c.bigtable_column_family.value_or(usual.column_family),
          .column_qualifier = c.bigtable_column_qualifier.value_or(usual.column_qualifier)};
}

}  // namespace

void require_one_source(const DataConfig& c, const Model& custom) {
  if (!custom.input) return;
  for (const auto& [name, value] : {std::pair("train_csv", &c.train_csv),
                                    {"validation_csv", &c.validation_csv},
                                    {"test_csv", &c.test_csv},
                                    {"train_data_path", &c.train_data_path},
                                    {"eval_data_path", &c.eval_data_path},
                                    {"labels_file", &c.labels_file},
                                    {"bigtable_instance", &c.bigtable_instance}}) {
    if (!is_given(*value)) continue;
    fail_usage("--{}: '{}' reads its data with a function of its own; leave the flag out", name, custom.name);
  }
}

void complete_from_environment(DataConfig& c) {
  if (is_given(c.bigtable_instance) && !is_given(c.bigtable_project))
    c.bigtable_project = environment("GOOGLE_CLOUD_PROJECT");
}

DataOptions data_options(const DataConfig& c, const Model& custom) {
  DataOptions options = {.config = c,
                         .data_dir = c.data_dir.value_or(""),
                         .bigtable = bigtable_options(c),
                         .input = custom.input};
  if (c.task) options.target_kind = task_named(*c.task).target_kind();
  if (c.pixel_range) options.pixel_range = pixel_range_from(*c.pixel_range);
  options.bands = bands_from(c.bands);
  if (c.cache_gib) options.cache_gib = *c.cache_gib;
  return options;
}

std::string describe_source(const DataConfig& c, const Model& custom) {
  if (c.use_synthetic_data.value_or(false)) return "synthetic";
  if (custom.input) return "read by " + custom.name;
  std::vector<std::string> places;
  for (const auto* place : {&c.data_dir, &c.train_csv, &c.validation_csv, &c.test_csv, &c.train_data_path,
                            &c.eval_data_path, &c.bigtable_instance}) {
    if (is_given(*place)) places.push_back(place->value_or(""));
  }
  return fmt::to_string(fmt::join(places, ", "));
}

DeviceOptions device_options(const DeviceConfig& c, const Host& host) {
  return {.device = c.device.value_or("auto"),
          .threads = c.threads.value_or(0),
          .replicas = c.num_cores.value_or(0),
          .pjrt_plugin = c.pjrt_plugin.value_or(""),
          .dump_stablehlo = c.dump_stablehlo.value_or(""),
          .transpose_input = c.transpose_input,
          .group = host.group,
          .set_environment = host.set_environment};
}

ExportOptions export_options(const ExportConfig& c) {
  const std::vector<std::string>& formats = c.format.value();
  if (formats.empty()) fail_usage("--format takes a list of saved_model, onnx and safetensors, and is empty");
  const auto wanted = [&](const char* format) { return std::ranges::count(formats, format) > 0; };
  return {.export_dir = c.export_dir.value(),
          .saved_model = wanted("saved_model"),
          .onnx = wanted("onnx"),
          .safetensors = wanted("safetensors"),
          .predict_takes_bytes = c.image_bytes_as_serving_input.value()};
}

}  // namespace resnet
