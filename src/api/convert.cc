#include "data/tools/convert.h"

#include "api/config_settings.h"
#include "api/hosted.h"
#include "api/public_errors.h"
#include "settings/options.h"

namespace resnet {
namespace {

void require_one_destination(const ConvertConfig& config) {
  if (config.bigtable_instance.value_or("").empty()) {
    if (!config.output_dir) fail_usage("--output_dir is required, or --bigtable_instance");
  } else if (config.output_dir || config.train_shards || config.validation_shards) {
    fail_usage(
        "--bigtable_instance writes rows, not shards; leave out --output_dir and the numbers of shards");
  }
}

ConvertOptions output_options(ConvertConfig config) {
  complete_from_environment(config);
  const DataOptions data = data_options(config, {});
  return {.output_dir = config.output_dir.value_or(""),
          .bigtable = data.bigtable,
          .max_side = config.max_side,
          .pixel_rules = {.range = data.pixel_range, .bands = data.bands},
          .train_shards = config.train_shards,
          .validation_shards = config.validation_shards,
          .threads = config.loader_threads.value_or(0)};
}

}  // namespace

ConvertCounts convert(ConvertConfig config, const Host& host) {
  return with_public_errors([&] {
    const Monitor monitor(host);
    const ContextScope scope(monitor.context(config.cache_dir));
    SettingList list = settings_of(config);
    list.validate();
    require_one_destination(config);
    const ConvertOptions output = output_options(config);
    // Here a table is where the examples go, and not where they come from.
    DataConfig source = static_cast<const DataConfig&>(config);
    source.bigtable_instance.reset();
    const DataOptions data = checked_data_options(list, source, config.custom);
    if (!are_classes(data.target_kind))
      fail_usage("shards hold classes, and --task {} has none; train on the image files",
                 config.task.value());

    const auto report = [&](int64_t done, int64_t total) {
      monitor.progress({"Converting", done, total});
      monitor.poll_alone();
    };
    monitor.poll_alone();
    return convert_data(data, output, report, *host.group);
  });
}

ConvertCounts convert(const ConvertConfig& config, const Controls& controls) {
  return convert(config, host_of(controls));
}

}  // namespace resnet
