#include <fmt/core.h>

#include "app/commands.h"
#include "app/data_flags.h"
#include "app/data_progress.h"
#include "core/error.h"
#include "core/notice.h"
#include "data/tools/convert.h"
#include "io/file.h"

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
    flags.add("gcs_output_path", bucket_path_, "The same, and takes the place of that one.").path();
    flags.add("gcs_upload", upload_, "Off, --gcs_output_path is not used.");
    flags.add("project", project_, "The project of a Bigtable instance.")
        .alias("project_id")
        .alias("gcp_project");
  }

  void apply(Flags& flags, ConvertOptions& options) const {
    if (upload_ == true && bucket_path_.empty() && !is_remote(options.output_dir))
      fail_usage("--gcs_upload needs --gcs_output_path gs://BUCKET/FOLDER");
    if (!project_.empty() && options.bigtable.instance.empty())
      notice("--project has no effect: the conversion runs here.");
    for (const auto& [name, reason] : kUnused) {
      if (flags[name].given()) notice("--{} has no effect: {}.", name, reason);
    }
    if (options.output_dir.empty())
      options.output_dir = upload_ != false && !bucket_path_.empty() ? bucket_path_ : scratch_dir_;
    complete_bigtable(flags, options.bigtable);
    if (options.bigtable.instance.empty()) {
      if (options.output_dir.empty()) fail_usage("--output_dir is required, or --bigtable_instance");
    } else if (!options.output_dir.empty() || options.train_shards || options.validation_shards) {
      fail_usage(
          "--bigtable_instance writes rows, not shards; leave out --output_dir and the numbers of shards");
    }
  }

 private:
  struct Unused {
    const char* name;
    const char* reason;
  };
  static constexpr Unused kUnused[] = {{"runner", "the conversion runs here, or under mpirun"},
                                       {"imagenet_username", "ImageNet is not downloaded"},
                                       {"imagenet_access_key", "ImageNet is not downloaded"}};
  std::string texts_[std::size(kUnused)];
  std::string scratch_dir_, bucket_path_, project_;
  std::optional<bool> upload_;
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
  add_bigtable_flags(flags, options.bigtable);
  // As tfrecords_to_bigtable.py calls them.
  flags["train_data_path"].alias("source_glob");
  flags["bigtable_column_family"].alias("column_family");
  flags["bigtable_column_qualifier"].alias("column");
  flags["bigtable_train_prefix"].alias("row_prefix");
  ConverterFlags originals;
  originals.add_to(flags);
  flags.parse();
  originals.apply(flags, options);
  data.apply(flags, invocation.custom_model);

  const ConvertCounts counts =
      convert_data(data.options, options, progress_bar("Converting", "images"), *invocation.group);
  if (flags.json()) {
    print_line(JsonObject()
                   .integer("train", counts.train)
                   .integer("validation", counts.validation)
                   .integer("skipped", counts.skipped)
                   .str());
  } else {
    print_line(printable(fmt::format(
        "{} training and {} validation images are in {}; {} were skipped", counts.train, counts.validation,
        options.output_dir.empty() ? "the table " + options.bigtable.table : options.output_dir,
        counts.skipped)));
  }
  return 0;
}

}  // namespace resnet
