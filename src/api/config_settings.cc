#include "api/config_settings.h"

#include "core/notice.h"
#include "settings/options.h"

namespace resnet {

void add_settings(SettingList& list, ClassifierConfig& c) {
  add_model_settings(list, c.model_dir, c.pretrained, c.checkpoint, c.test_input_size);
  add_classes_setting(list, c.classes);
  add_dtype_setting(list, c.dtype);
  add_device_settings(list, c);
}

void add_settings(SettingList& list, CheckConfig& c) {
  add_source_settings(list, c);
  list.heading("Wrong labels and near-duplicates");
  list.add("pretrained", c.pretrained, "A network to find them with, such as facebook/dinov2-small.")
      .prominent();
  list.add("report", c.report, "Write an HTML page that shows them.").path().prominent();
  list.add("resize_mode", c.resize_mode,
           "How a photo is made square; by default squash, or as in the run that --pretrained names.")
      .choices({"crop", "pad", "squash"});
  list.add("dtype", c.dtype,
           "auto, fp32, bf16 or fp16: the type that the network runs in. auto is bf16 where that is faster, "
           "and else fp32.");
  add_device_settings(list, c);
}

void add_settings(SettingList& list, ConvertConfig& c) {
  constexpr int kMaxShards = 99'999;
  constexpr int kLargestJpegSide = 65'500;
  list.heading("Output");
  list.add("output_dir", c.output_dir, "Where to write the shards and labels.txt.").path().prominent();
  list.add("max_side", c.max_side, "Shrink images whose longer side is more than this.")
      .range(1, kLargestJpegSide)
      .prominent();
  list.add("train_shards", c.train_shards,
           "How many training shards; if not given, one for each 1,024 images.")
      .range(1, kMaxShards);
  list.add("validation_shards", c.validation_shards, "How many validation shards.").range(1, kMaxShards);
  add_source_settings(list, c);
}

void add_settings(SettingList& list, CalibrateConfig& c) {
  add_checkpoint_settings(list, c);
  add_unknown_setting(list, c);
  add_dtype_setting(list, c.dtype);
  add_data_settings(list, c);
  add_device_settings(list, c);
}

void add_checkpoint_settings(SettingList& list, CalibrateConfig& c) {
  list.heading("Model");
  list.add("model_dir", c.model_dir, "The folder of a run, or one checkpoint file.")
      .path()
      .alias("md")
      .required();
  list.add("checkpoint", c.checkpoint, "best, last or a step. By default, the one that `predict` uses.")
      .prominent();
}

void add_unknown_setting(SettingList& list, CalibrateConfig& c) {
  constexpr double kSmallestShare = 1e-6, kLargestShare = 0.5;
  list.add("unknown", c.unknown,
           "Such as 0.05: call images unknown if they are unlike the training images, at the cost of this "
           "share of real ones.")
      .range(kSmallestShare, kLargestShare)
      .prominent();
}

DataOptions checked_data_options(SettingList& list, DataConfig config, const Model& custom) {
  require_one_source(config, custom);
  for (const std::string& note : list.notes_on_unused()) post_notice(note);
  complete_from_environment(config);
  return data_options(config, custom);
}

}  // namespace resnet
