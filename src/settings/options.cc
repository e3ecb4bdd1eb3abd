#include "settings/options.h"

#include <algorithm>

#include <fmt/format.h>

#include "core/environment.h"
#include "core/error.h"
#include "tasks/task.h"

namespace resnet {

void require_one_source(const DataConfig& c, const Model& custom) {
  if (!custom.input) return;
  for (const auto& [name, value] : {std::pair("train_csv", &c.train_csv),
                                    {"validation_csv", &c.validation_csv},
                                    {"test_csv", &c.test_csv},
                                    {"train_data_path", &c.train_data_path},
                                    {"eval_data_path", &c.eval_data_path},
                                    {"labels_file", &c.labels_file},
                                    {"bigtable_instance", &c.bigtable_instance}}) {
    if (value->value_or("").empty()) continue;
    fail_usage("--{}: '{}' reads its data with a function of its own; leave the flag out", name, custom.name);
  }
}

void complete_from_environment(DataConfig& c) {
  if (!c.bigtable_instance.value_or("").empty() && c.bigtable_project.value_or("").empty())
    c.bigtable_project = environment("GOOGLE_CLOUD_PROJECT");
}

DataOptions data_options(const DataConfig& c, const Model& custom) {
  DataOptions options;
  const auto take = [](auto& option, const auto& setting) {
    if (setting) option = *setting;
  };
  take(options.data_dir, c.data_dir);
  take(options.train_data_path, c.train_data_path);
  take(options.eval_data_path, c.eval_data_path);
  take(options.train_csv, c.train_csv);
  take(options.validation_csv, c.validation_csv);
  take(options.test_csv, c.test_csv);
  take(options.path_column, c.path_column);
  take(options.label_column, c.label_column);
  take(options.split_column, c.split_column);
  options.several_labels = c.task && task_named(*c.task).target_kind() == TargetKind::ClassSet;
  take(options.label_separator, c.label_separator);
  take(options.image_dir, c.image_dir);
  take(options.labels_file, c.labels_file);
  options.label_offset = c.label_offset;
  options.validation_fraction = c.validation_fraction;
  options.num_label_classes = c.num_label_classes;
  take(options.use_synthetic_data, c.use_synthetic_data);
  take(options.use_cache, c.use_cache);
  take(options.cache_gib, c.cache_gib);
  take(options.bigtable.project, c.bigtable_project);
  take(options.bigtable.instance, c.bigtable_instance);
  take(options.bigtable.table, c.bigtable_table);
  take(options.bigtable.train_prefix, c.bigtable_train_prefix);
  take(options.bigtable.eval_prefix, c.bigtable_eval_prefix);
  take(options.bigtable.column_family, c.bigtable_column_family);
  take(options.bigtable.column_qualifier, c.bigtable_column_qualifier);
  if (c.pixel_range) options.pixel_range = pixel_range_from(*c.pixel_range);
  options.input = custom.input;
  return options;
}

std::string describe_source(const DataConfig& c, const Model& custom) {
  if (c.use_synthetic_data.value_or(false)) return "synthetic";
  if (custom.input) return "read by " + custom.name;
  std::vector<std::string> places;
  for (const auto* place : {&c.data_dir, &c.train_csv, &c.validation_csv, &c.test_csv, &c.train_data_path,
                            &c.eval_data_path, &c.bigtable_instance}) {
    if (!place->value_or("").empty()) places.push_back(place->value_or(""));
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
