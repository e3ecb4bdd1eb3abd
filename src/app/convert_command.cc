#include <fmt/core.h>

#include "app/commands.h"
#include "app/data_flags.h"
#include "app/data_progress.h"
#include "data/convert.h"

namespace resnet {

int run_convert(Invocation& invocation) {
  constexpr int kMaxShards = 99'999;
  Flags& flags = invocation.flags;
  ConvertOptions options;
  DataFlags data;
  flags.add("output_dir", options.output_dir, "Where to write the shards and labels.txt.")
      .path()
      .required()
      .prominent();
  flags.add("max_side", options.max_side, "Shrink images whose longer side is more than this.")
      .range(1, 65'500)
      .prominent();
  flags
      .add("train_shards", options.train_shards,
           "How many training shards; if not given, one for each 1,024 images.")
      .range(1, kMaxShards);
  flags.add("validation_shards", options.validation_shards, "How many validation shards.")
      .range(1, kMaxShards);
  data.add_source_to(flags);
  for (const char* name : {"train_csv", "validation_csv", "labels_file"}) flags[name].prominent();
  flags.parse();

  const ConvertCounts counts = convert_data(data.options, options, progress_bar("Converting", "images"));
  if (flags.json()) {
    print_line(JsonObject()
                   .integer("train", counts.train)
                   .integer("validation", counts.validation)
                   .integer("skipped", counts.skipped)
                   .str());
  } else {
    print_line(printable(fmt::format("{} training and {} validation images are in {}; {} were skipped",
                                     counts.train, counts.validation, options.output_dir, counts.skipped)));
  }
  return 0;
}

}  // namespace resnet
