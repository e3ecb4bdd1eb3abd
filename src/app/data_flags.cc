#include "app/data_flags.h"

#include "data/classes.h"

namespace resnet {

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
}

void DataFlags::add_to(Flags& flags) {
  add_evaluation_to(flags);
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
