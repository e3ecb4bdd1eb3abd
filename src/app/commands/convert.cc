#include "data/tools/convert.h"

#include <nlohmann/json.hpp>

#include "app/cli/data_progress.h"
#include "app/commands/commands.h"
#include "app/compat/converter_flags.h"
#include "core/error.h"
#include "settings/options.h"
#include "settings/table.h"

namespace resnet {
namespace {

void add_output_flags(Flags& flags, ConvertOptions& options) {
  constexpr int kMaxShards = 99'999;
  constexpr int kLargestJpegSide = 65'500;
  flags.heading("Output");
  flags.add("output_dir", options.output_dir, "Where to write the shards and labels.txt.").path().prominent();
  flags.add("max_side", options.max_side, "Shrink images whose longer side is more than this.")
      .range(1, kLargestJpegSide)
      .prominent();
  flags
      .add("train_shards", options.train_shards,
           "How many training shards; if not given, one for each 1,024 images.")
      .range(1, kMaxShards);
  flags.add("validation_shards", options.validation_shards, "How many validation shards.")
      .range(1, kMaxShards);
}

void require_one_destination(const ConvertOptions& options) {
  if (options.bigtable.instance.empty()) {
    if (options.output_dir.empty()) fail_usage("--output_dir is required, or --bigtable_instance");
  } else if (!options.output_dir.empty() || options.train_shards || options.validation_shards) {
    fail_usage(
        "--bigtable_instance writes rows, not shards; leave out --output_dir and the numbers of shards");
  }
}

}  // namespace

int run_convert(Invocation& invocation) {
  Flags& flags = invocation.flags;
  ConvertOptions options;
  DataConfig config;
  ConverterFlags originals;
  add_output_flags(flags, options);
  add_source_settings(flags, config);
  for (const char* name : {"train_csv", "validation_csv", "labels_file"}) flags[name].prominent();
  originals.add_to(flags);
  flags.parse();
  originals.apply(flags);
  const ContextScope scope(console_context(config.cache_dir));

  // Here a table is where the examples go, and not where they come from.
  DataConfig destination = config, source = config;
  complete_from_environment(destination);
  options.bigtable = data_options(destination, {}).bigtable;
  options.pixel_rules.range = data_options(config, {}).pixel_range;
  options.threads = config.loader_threads.value_or(0);
  source.bigtable_instance.reset();
  require_one_destination(options);

  const ConvertCounts counts = convert_data(invocation.data_options(source), options,
                                            progress_bar("Converting", "images"), *invocation.group);
  if (flags.json()) {
    OrderedJson json = {
        {"train", counts.train}, {"validation", counts.validation}, {"skipped", counts.skipped}};
    if (counts.test > 0) json["test"] = counts.test;
    print_json(json);
  } else {
    print_line(printable(fmt::format(
        "{} training and {} validation images{} are in {}; {} were skipped", counts.train, counts.validation,
        counts.test > 0 ? fmt::format(", and {} test images,", counts.test) : "",
        options.output_dir.empty() ? "the table " + options.bigtable.table : options.output_dir,
        counts.skipped)));
  }
  return 0;
}

}  // namespace resnet
