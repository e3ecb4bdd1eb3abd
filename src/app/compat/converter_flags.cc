#include "app/compat/converter_flags.h"

#include "core/error.h"
#include "core/notice.h"
#include "io/file.h"

namespace resnet {
namespace {

struct UnusedFlag {
  const char* name;
  const char* reason;
};
constexpr UnusedFlag kUnused[] = {{"runner", "the conversion runs here, or under mpirun"},
                                  {"imagenet_username", "ImageNet is not downloaded"},
                                  {"imagenet_access_key", "ImageNet is not downloaded"}};

}  // namespace

void ConverterFlags::add_to(Flags& flags) {
  // As tfrecords_to_bigtable.py calls them.
  flags["train_data_path"].alias("source_glob");
  flags["bigtable_column_family"].alias("column_family");
  flags["bigtable_column_qualifier"].alias("column");
  flags["bigtable_train_prefix"].alias("row_prefix");

  flags.heading("Flags of the original converters");
  for (const auto& [name, reason] : kUnused)
    flags.add(name, unused_.emplace_back(), fmt::format("No effect: {}.", reason));
  flags.add("local_scratch_dir", scratch_dir_, "The same as --output_dir.").path();
  flags.add("gcs_output_path", bucket_path_, "The same, and takes the place of that one.").path();
  flags.add("gcs_upload", upload_, "Off, --gcs_output_path is not used.");
  flags.add("project", project_, "The project of a Bigtable instance.")
      .alias("project_id")
      .alias("gcp_project");
}

void ConverterFlags::apply(Flags& flags) const {
  if (upload_ == true && bucket_path_.empty() && !is_remote(flags["output_dir"].text().value_or("")))
    fail_usage("--gcs_upload needs --gcs_output_path gs://BUCKET/FOLDER");
  for (const auto& [name, reason] : kUnused) {
    if (flags[name].given()) notice("--{} has no effect: {}.", name, reason);
  }
  const std::string& folder = upload_ != false && !bucket_path_.empty() ? bucket_path_ : scratch_dir_;
  if (!flags["output_dir"].given() && !folder.empty()) flags.give("output_dir", folder);
  if (project_.empty()) return;
  if (!flags["bigtable_instance"].text()) return notice("--project has no effect: the conversion runs here.");
  if (!flags["bigtable_project"].text()) flags.give("bigtable_project", project_);
}

}  // namespace resnet
