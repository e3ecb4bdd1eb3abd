#include "app/data_flags.h"

#include "core/environment.h"
#include "core/error.h"
#include "core/notice.h"
#include "data/classes.h"

namespace resnet {

void add_bigtable_flags(Flags& flags, BigtableOptions& table) {
  flags.heading("Bigtable");
  const auto add = [&](const char* name, std::string& target, const char* help) -> Flag& {
    return flags.add(name, target, help).rerun(Rerun::Inherits);
  };
  add("bigtable_instance", table.instance, "The examples are rows of a table in this instance.");
  add("bigtable_project", table.project, "Its project; by default --gcp_project, or $GOOGLE_CLOUD_PROJECT.");
  add("bigtable_table", table.table, "The table.");
  add("bigtable_train_prefix", table.train_prefix, "What the keys of training rows begin with.");
  add("bigtable_eval_prefix", table.eval_prefix, "What the keys of validation rows begin with.");
  add("bigtable_column_family", table.column_family, "The family of the column that holds each tf.Example.");
  add("bigtable_column_qualifier", table.column_qualifier, "That column's name.");
}

void complete_bigtable(Flags& flags, BigtableOptions& table) {
  if (table.instance.empty()) {
    for (const Flag& flag : flags.all()) {
      if (flag.given() && flag.name().starts_with("bigtable_") && flag.name() != "bigtable_instance")
        notice("--{} has no effect without --bigtable_instance.", flag.name());
    }
  } else if (table.project.empty()) {
    const Flag* project = flags.find("project");
    table.project =
        (project != nullptr ? project->text() : std::nullopt).value_or(environment("GOOGLE_CLOUD_PROJECT"));
  }
}

void DataFlags::apply(Flags& flags, const Model* custom) {
  if (!cache_dir.empty()) setenv("RESNET_CACHE_DIR", cache_dir.c_str(), 1);
  if (custom == nullptr || !custom->input) return;
  options.input = custom->input;
  if (!options.bigtable.instance.empty())
    fail_usage("'{}' reads its data with a function of its own; leave out --bigtable_instance", custom->name);
  for (const char* name :
       {"train_csv", "validation_csv", "train_data_path", "eval_data_path", "labels_file"}) {
    if (flags[name].given())
      fail_usage("--{}: '{}' reads its data with a function of its own; leave the flag out", name,
                 custom->name);
  }
}

void DataFlags::add_source_to(Flags& flags) {
  const auto add_path = [&](const char* name, std::string& target, const char* help) -> Flag& {
    return flags.add(name, target, help).path().rerun(Rerun::Inherits);
  };
  flags.heading("Data");
  add_path("data_dir", options.data_dir,
           "Class folders, CSV lists, TFRecord shards, CIFAR binaries or IDX files.")
      .alias("dd")
      .alias("raw_data_dir")
      .prominent();
  add_path("train_csv", options.train_csv, "A list of training images: a path and a label on each row.");
  add_path("validation_csv", options.validation_csv, "A list of validation images.");
  add_path("train_data_path", options.train_data_path,
           "A pattern of training shards, such as 'data/train-*'.");
  add_path("eval_data_path", options.eval_data_path, "A pattern of validation shards.");
  add_path("labels_file", options.labels_file, "The class names in order, one a line.");
  flags
      .add("label_offset", options.label_offset,
           "The number of the first class, where the labels leave that open.")
      .range(0, 1)
      .rerun(Rerun::Requires);
  flags
      .add("validation_fraction", options.validation_fraction,
           "The share held out from data with no validation split; 0.1 if not given.")
      .range(0, 0.9)
      .rerun(Rerun::Requires);
  flags
      .add("num_label_classes", options.num_label_classes,
           "The number of classes of synthetic data, or of labels without names.")
      .range(2, kMaxClasses)
      .rerun(Rerun::Requires);
  flags
      .add("cache_dir", cache_dir,
           "A local folder for all caches; by default $RESNET_CACHE_DIR, or ~/.cache/resnet.")
      .path();
  flags.add("cache_gib", options.cache_gib, "The most that remote shards and rows may take there.")
      .range(1e-4, 1e6)
      .rerun(Rerun::Inherits);
}

void DataFlags::add_evaluation_to(Flags& flags) {
  add_source_to(flags);
  flags
      .add("use_synthetic_data", options.use_synthetic_data,
           "Use random images and labels, to try a machine without data.")
      .alias("synth")
      .rerun(Rerun::Requires);
  flags
      .add("use_cache", options.use_cache,
           "Keep reduced copies of large photos in memory. Results are the same without.")
      .rerun(Rerun::Inherits);
  flags
      .add("loader_threads", loader_threads,
           "Threads that read and decode images; 0 means one for each core.")
      .range(0, 1024)
      .alias("num_parallel_calls")
      .alias("datasets_num_private_threads");
  add_bigtable_flags(flags, options.bigtable);
}

void DataFlags::add_to(Flags& flags) {
  add_evaluation_to(flags);
  flags.heading("Images");
  flags
      .add("image_size", options.image_size,
           "The side of the model's input. If not given: the pretrained model's, else the data's if uniform "
           "and at most 224, else 224.")
      .range(4, 4096)
      .prominent()
      .rerun(Rerun::Requires);
  flags.add("resize_mode", resize_mode, "How a photo is made square: pad and squash keep all of it.")
      .choices({"crop", "pad", "squash"})
      .rerun(Rerun::Requires);
  flags.add("random_flip", random_flip, "Mirror half the training images. Turn it off for digits and text.")
      .rerun(Rerun::Requires);
  flags
      .add("max_bad_fraction", max_bad_fraction,
           "Stop once more than this share of the training images, and at least ten, are unusable.")
      .range(0, 1)
      .rerun(Rerun::Inherits);
}

}  // namespace resnet
