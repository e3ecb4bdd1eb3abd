#include <fmt/core.h>

#include "app/commands.h"
#include "app/data_flags.h"
#include "app/data_progress.h"
#include "core/error.h"
#include "core/notice.h"
#include "data/convert.h"

namespace resnet {
namespace {

/// The flags of TensorFlow's two converters that are no setting of ours.
class ConverterFlags {
 public:
  void add_to(Flags& flags) {
    flags.heading("Flags of the original converters");
    for (size_t i = 0; i < std::size(kUnused); ++i)
      flags.add(kUnused[i].name, texts_[i], fmt::format("No effect: {}.", kUnused[i].reason));
    flags.add("local_scratch_dir", scratch_dir_, "The same as --output_dir.").path();
    flags.add("gcs_upload", upload_, "Refused: only local folders are written.");
  }

  void apply(Flags& flags, ConvertOptions& options) const {
    if (upload_)
      fail_usage(
          "--gcs_upload: only local folders are written; leave it out, and copy --output_dir afterwards");
    for (const auto& [name, reason] : kUnused) {
      if (flags[name].given()) notice("--{} has no effect: {}.", name, reason);
    }
    if (options.output_dir.empty()) options.output_dir = scratch_dir_;
    if (options.output_dir.empty()) fail_usage("--output_dir is required");
  }

 private:
  struct Unused {
    const char* name;
    const char* reason;
  };
  static constexpr Unused kUnused[] = {{"project_id", "the conversion runs on this machine"},
                                       {"runner", "the conversion runs on this machine"},
                                       {"project", "nothing is uploaded"},
                                       {"gcs_output_path", "nothing is uploaded"},
                                       {"imagenet_username", "ImageNet is not downloaded"},
                                       {"imagenet_access_key", "ImageNet is not downloaded"}};
  std::string texts_[std::size(kUnused)];
  std::string scratch_dir_;
  bool upload_ = false;
};

}  // namespace

int run_convert(Invocation& invocation) {
  constexpr int kMaxShards = 99'999;
  Flags& flags = invocation.flags;
  ConvertOptions options;
  DataFlags data;
  flags.add("output_dir", options.output_dir, "Where to write the shards and labels.txt.").path().prominent();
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
  ConverterFlags originals;
  originals.add_to(flags);
  flags.parse();
  originals.apply(flags, options);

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
