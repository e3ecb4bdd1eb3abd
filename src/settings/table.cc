#include "settings/table.h"

#include "checkpoint/checkpoint.h"
#include "data/classes.h"
#include "data/dataset.h"
#include "runtime/names/text_features.h"
#include "settings/recipes.h"
#include "tasks/task.h"

namespace resnet {
namespace {

using enum Rerun;
using Names = std::vector<std::string>;

constexpr double kAboveZero = 1e-12;
constexpr double kMostSteps = 2e9;
constexpr double kLargestBatch = 1 << 24;
constexpr double kSmallestImage = 4, kLargestImage = 4096;

const Names kDataSources = {"data_dir", "train_data_path", "train_csv", "use_synthetic_data",
                            "bigtable_instance"};
// What chooses the recipe's defaults, and the network.
const Names kRecipe = {"recipe", "fine_tune"};
const Names kRecipeAndOptimizer = {"recipe", "fine_tune", "optimizer"};
const Names kNetwork = {"pretrained", "model"};

void add_cache_setting(SettingList& list, std::optional<std::string>& cache_dir) {
  list.add("cache_dir", cache_dir,
           "A local folder for all caches; by default $RESNET_CACHE_DIR, or ~/.cache/resnet.")
      .path();
}

void add_bigtable_settings(SettingList& list, DataConfig& c) {
  const BigtableOptions usual;
  const auto add = [&](const char* name, std::optional<std::string>& field, const char* help) -> Setting& {
    return list.add(name, field, help).rerun(Inherits).needs("bigtable_instance");
  };
  list.heading("Bigtable");
  list.add("bigtable_instance", c.bigtable_instance, "The examples are rows of a table in this instance.")
      .rerun(Inherits)
      .excluded_by(kDataSources);
  add("bigtable_project", c.bigtable_project,
      "Its project; by default --gcp_project, or $GOOGLE_CLOUD_PROJECT.");
  add("bigtable_table", c.bigtable_table, "The table.").by_default(usual.table);
  add("bigtable_train_prefix", c.bigtable_train_prefix, "What the keys of training rows begin with.")
      .by_default(usual.train_prefix);
  add("bigtable_eval_prefix", c.bigtable_eval_prefix, "What the keys of validation rows begin with.")
      .by_default(usual.eval_prefix);
  add("bigtable_column_family", c.bigtable_column_family,
      "The family of the column that holds each tf.Example.")
      .by_default(usual.column_family);
  add("bigtable_column_qualifier", c.bigtable_column_qualifier, "That column's name.")
      .by_default(usual.column_qualifier);
}

void add_file_settings(SettingList& list, DataConfig& c) {
  const auto add_path = [&](const char* name, std::optional<std::string>& field,
                            const char* help) -> Setting& {
    return list.add(name, field, help).path().rerun(Inherits);
  };
  list.heading("Data");
  add_path("data_dir", c.data_dir,
           "The data: class folders, images with a list, an archive, shards, CIFAR or IDX files.")
      .alias("dd")
      .alias("raw_data_dir")
      .prominent()
      .excluded_by(kDataSources);
  add_path("train_csv", c.train_csv, "A list of training images: a path and a label on each row.")
      .excluded_by(kDataSources);
  add_path("validation_csv", c.validation_csv, "A list of validation images.")
      .excluded_by({"eval_data_path"});
  add_path("test_csv", c.test_csv, "A list of test images, which have no say in a run.")
      .excluded_by({"train_data_path", "eval_data_path"});
  add_path("image_dir", c.image_dir, "The folder that holds the images of a list.").excluded_by(kDataSources);
  list.add("path_column", c.path_column,
           "The column of a list that names the images: a heading, or a number from 1.")
      .rerun(Inherits);
  list.add("label_column", c.label_column,
           "The column that holds the labels, or several: one-hot, or of numbers.")
      .rerun(Inherits);
  list.add("task", c.task,
           "multiclass is one class for each image, and multilabel any number of them. regression predicts "
           "numbers, and anomaly finds defects from good images alone.")
      .choices(task_names())
      .by_default(kDefaultTask)
      .prominent()
      .rerun(Requires);
  list.add("good_class", c.good_class,
           "With --task anomaly, the class of the good images, unless its name tells. Repeat it for more.")
      .accumulates()
      .rerun(Inherits);
  list.add("label_separator", c.label_separator,
           "With --task multilabel, what stands between the labels in a cell: such as ';', space or none.")
      .rerun(Inherits);
  list.add("split_column", c.split_column, "The column that says train, val or test; or none.")
      .rerun(Inherits);
  list.add("group_column", c.group_column,
           "The column of patients or items, whose images stay on one side of a hold-out; or none.")
      .rerun(Inherits);
  list.add("label_pattern", c.label_pattern,
           R"(Takes the class from a file's name, by a regular expression such as '(.+)_\d+'.)")
      .rerun(Inherits);
  list.add("class_level", c.class_level,
           "Where folders nest, which level gives the classes: 1 is the outermost.")
      .range(1, 32)
      .rerun(Inherits);
  list.add(
          "ignore", c.ignore,
          "A file or folder of the data to pass over, or a pattern such as '*_mask.png'. Repeat it for more.")
      .accumulates()
      .rerun(Inherits);
  list.add("keep_pairs", c.keep_pairs,
           "Use both images where names pair off, as 1_left.jpg and 1_right.jpg do.")
      .rerun(Inherits);
  add_path("train_data_path", c.train_data_path, "A pattern of training shards, such as 'data/train-*'.")
      .excluded_by(kDataSources);
  add_path("eval_data_path", c.eval_data_path, "A pattern of validation shards.")
      .excluded_by({"validation_csv"});
  add_path("labels_file", c.labels_file, "The class names in order, one a line.");
  list.add("label_offset", c.label_offset, "The number of the first class, where the labels leave that open.")
      .range(0, 1)
      .rerun(Requires);
  list.add("validation_fraction", c.validation_fraction,
           "The share of the training images that is held out if the data has no validation split; 0.1 if "
           "not given.")
      .range(0, 0.9)
      .rerun(Requires);
  list.add("num_label_classes", c.num_label_classes,
           "The number of classes of synthetic data, or of labels without names.")
      .range(2, kMaxClasses)
      .rerun(Requires);
  list.add(
          "pixel_range", c.pixel_range,
          "The value of white in 16-bit and floating-point images, such as 4095 for 12-bit data; or those of "
          "black and white, such as -1000,400. By default, what a sample shows. A model remembers it. 8-bit "
          "images are left as they are.")
      .prominent()
      .rerun(Requires);
  list.add("bands", c.bands,
           "The bands or pages of a TIFF that has more than its colours: three, such as 4,3,2, or one. A "
           "model remembers them.")
      .range(1, kMostBands)
      .rerun(Requires);
  list.add("loader_threads", c.loader_threads,
           "Threads that read and decode images; 0 means one for each core.")
      .range(0, 1024)
      .by_default(0)
      .prominent()
      .alias("num_parallel_calls")
      .alias("datasets_num_private_threads");
  add_cache_setting(list, c.cache_dir);
  list.add("cache_gib", c.cache_gib, "The most that remote shards and rows may take there.")
      .range(1e-4, 1e6)
      .by_default(DataOptions().cache_gib)
      .rerun(Inherits);
}

void add_fine_tuning_settings(SettingList& list, TrainConfig& c) {
  list.heading("Fine-tuning");
  list.add("pretrained", c.pretrained,
           "Weights to start from: a file, a folder, or a Hugging Face name such as timm/resnet18.a1_in1k. "
           "auto "
           "chooses a network, and is the default unless a flag asks for steps; none means random weights.")
      .alias("pretrained_model_checkpoint_path")
      .alias("pmcp")
      .prominent()
      .rerun(Inherits);
  list.add("max_model_mb", c.max_model_mb, "The largest network that auto may choose, in MB of float32.")
      .range(kAboveZero)
      .prominent()
      .rerun(Requires);
  list.add(
          "classes", c.classes,
          "The classes' names, as for `predict`. auto starts from them where that helps, as with few labels.")
      .classes()
      .rerun(Requires);
  list.add("fine_tune", c.fine_tune, "Train only the classifier, on features that are computed once.")
      .by_default(false)
      .alias("ft")
      .prominent()
      .rerun(Requires);
  list.add("freeze", c.freeze, "Parts to hold still, such as stem,stage1,stage2.")
      .prominent()
      .rerun(Requires);
  list.add("batch_norm_statistics", c.batch_norm_statistics,
           "held trains under the pretrained statistics, and batch under each batch's own. By default the "
           "recipe's.")
      .choices({"batch", "held"})
      .prominent()
      .rerun(Requires)
      .follows(kRecipe);
  list.add("layer_decay", c.layer_decay,
           "Each block learns at this share of the next one's rate; 1 means all alike. By default the "
           "recipe's.")
      .range(0, 1)
      .prominent()
      .rerun(Requires)
      .follows({"recipe", "fine_tune", "pretrained"});
  list.add("fallback", c.fallback,
           "Score the starting weights too, and take the best ones if the run ends below them. By default on "
           "for the finetune recipe.")
      .prominent()
      .rerun(Inherits)
      .follows(kRecipe);
  list.add("class_weights", c.class_weights,
           "balanced gives each class the same share of the loss, however many images it has.")
      .choices({"none", "balanced"})
      .by_default("none")
      .prominent()
      .rerun(Requires);
  list.add("false_alarms", c.false_alarms,
           "With --task anomaly, the share of good images that may be called anomalous; 0.05 if not given.")
      .range(1e-3, 0.5)
      .prominent()
      .rerun(Requires);
  list.add("early_stopping_patience", c.early_stopping_patience,
           "Stop after this many evaluations without a better score, and take the best weights; 0 means "
           "never.")
      .range(0)
      .by_default(0)
      .prominent()
      .rerun(Inherits);
  list.add("best_metric", c.best_metric,
           "End with the step that is best by this score, and stop early by it. If not given, steps compare "
           "by top1, with several labels by mean_average_precision, and with numbers by r2.")
      .choices(criterion_names())
      .prominent()
      .rerun(Requires);
}

void add_length_settings(SettingList& list, TrainConfig& c) {
  list.heading("Recipe and length");
  list.add("recipe", c.recipe, "The set of defaults: fast, or finetune with --pretrained.")
      .choices(recipe_names())
      .prominent()
      .rerun(Requires)
      .follows({"pretrained"});
  list.add("train_epochs", c.train_epochs,
           "The whole run's length, which shapes the schedule. A rerun continues to it.")
      .range(0)
      .alias("te")
      .prominent()
      .rerun(Inherits)
      .excluded_by({"train_steps"});
  list.add("train_steps", c.train_steps, "The same length in steps.")
      .range(1, kMostSteps)
      .rerun(Inherits)
      .excluded_by({"train_epochs"});
  list.add("time_budget", c.time_budget,
           "Such as 20m: the run's length, or with --pretrained auto its networks and layers, are chosen to "
           "fit.")
      .prominent()
      .rerun(Requires);
  list.add("max_train_steps", c.max_train_steps, "Stop at this step, without changing the schedule.")
      .range(0)
      .alias("mts");
  list.add("stop_threshold", c.stop_threshold,
           "Stop once an evaluation's top-1, or r2, reaches this fraction.")
      .prominent()
      .range(0, 1)
      .alias("st")
      .rerun(Inherits);
  list.add("batch_size", c.batch_size,
           "Images in a step, over all devices. By default the recipe's, which fast scales to the run.")
      .range(1, kLargestBatch)
      .alias("train_batch_size")
      .alias("bs")
      .prominent()
      .rerun(Requires);
  list.add("micro_batch_size", c.micro_batch_size,
           "Images that a device takes at once, and that batch norm groups. Lower it to save memory.")
      .range(1, kLargestBatch)
      .rerun(Requires)
      .follows({"batch_size"});
  list.add("num_train_images", c.num_train_images,
           "The length of an epoch for the schedule; by default the data's.")
      .range(1)
      .rerun(Requires);
  list.add("seed", c.seed, "Decides the starting weights, the order and the augmentation.")
      .prominent()
      .range(0)
      .by_default(0)
      .rerun(Requires);
}

void add_optimizer_settings(SettingList& list, TrainConfig& c) {
  const auto add = [&](const char* name, auto& field, const char* help) -> Setting& {
    return list.add(name, field, help).rerun(Requires);
  };
  list.heading("Optimiser (defaults come from the recipe)");
  add("optimizer", c.optimizer, "The rule that updates the weights.")
      .choices({"momentum", "nesterov", "adam", "adamw", "lars", "lamb", "muon", "normalized_muon"})
      .follows(kRecipe);
  add("learning_rate", c.learning_rate,
      "The peak rate. By default the recipe's, which finetune suits to the weights.")
      .range(0)
      .prominent()
      .excluded_by({"base_learning_rate"})
      .follows({"recipe", "fine_tune", "optimizer", "batch_size", "pretrained"});
  add("base_learning_rate", c.base_learning_rate,
      "The peak rate for a batch of 256, scaled in proportion to --batch_size.")
      .range(0)
      .excluded_by({"learning_rate"})
      .follows(kRecipeAndOptimizer);
  add("learning_rate_schedule", c.learning_rate_schedule, "How the rate falls after the warm-up.")
      .choices({"linear", "cosine", "steps", "polynomial", "constant", "timm_cosine", "torchvision_cosine"})
      .follows(kRecipeAndOptimizer);
  add("warmup_epochs", c.warmup_epochs, "How long the rate rises. By default it stretches with the run.")
      .range(0);
  add("decay_epochs", c.decay_epochs,
      "Where the steps schedule falls to a tenth, such as 30,60,80. By default they stretch with the run.")
      .range(kAboveZero);
  add("momentum", c.momentum, "For Adam, beta 1.").range(0, 0.9999).by_default(0.9).follows(kRecipe);
  add("weight_decay", c.weight_decay,
      "Times the weight, added to the gradient; for adamw and lamb, to the update.")
      .prominent()
      .range(0)
      .follows(kRecipeAndOptimizer);
  add("weight_decay_scope", c.weight_decay_scope, "What decays; all includes batch norm.")
      .choices({"kernels", "kernels_and_biases", "all"})
      .follows(kRecipe);
  add("label_smoothing", c.label_smoothing, "The share of each target that is spread over all classes.")
      .range(0, 1)
      .follows(kRecipe);
  add("batch_norm_decay", c.batch_norm_decay,
      "The share of its moving statistics that batch norm keeps in a step.")
      .range(0, 1)
      .follows(kRecipe);
  add("clip_gradient_norm", c.clip_gradient_norm,
      "Scale a step's gradients down to this L2 norm if together they exceed it; 0 means never.")
      .range(0)
      .prominent()
      .follows(kRecipe);
  add("dtype", c.dtype,
      "auto, fp32, bf16 or fp16: the type of convolutions and products. Weights stay in float32. auto is "
      "bf16 where that is faster, and else fp32. The original programs' recipes default to fp32.")
      .prominent()
      .alias("dt")
      .alias("precision");
  add("loss_scale", c.loss_scale,
      "A number, or dynamic, which is the default for fp16. A step that overflows is skipped.")
      .alias("ls");
}

void add_method_settings(SettingList& list, TrainConfig& c) {
  const auto add = [&](const char* name, auto& field, const char* help) -> Setting& {
    return list.add(name, field, help).rerun(Requires);
  };
  list.heading("Methods");
  add("ema_decay", c.ema_decay,
      "Score and export a moving average of the weights, which keeps this share in a step; 0 means no.")
      .range(0, 0.999999)
      .by_default(0)
      .follows(kRecipe);
  add("mixup_alpha", c.mixup_alpha,
      "Blend pairs of images, by shares from a beta distribution of this parameter, such as 0.2.")
      .range(0, 100)
      .by_default(0)
      .follows(kRecipe);
  add("cutmix_alpha", c.cutmix_alpha, "Swap a rectangle between pairs of images likewise, such as with 1.")
      .range(0, 100)
      .by_default(0)
      .follows(kRecipe);
  add("stochastic_depth", c.stochastic_depth,
      "The chance that an image skips the last residual block, such as 0.1. Earlier blocks are skipped less.")
      .range(0, 0.9)
      .by_default(0)
      .follows(kRecipe)
      .prominent();
  add("trivial_augment", c.trivial_augment, "Give each image one change of shape or colour, of any strength.")
      .prominent()
      .by_default(false)
      .follows(kRecipe);
  add("rand_augment", c.rand_augment,
      "Give each image up to two such changes, of about this strength; 0 means no.")
      .range(0, 10)
      .follows(kRecipe);
  add("random_erasing", c.random_erasing, "The chance that a rectangle of an image is blanked, such as 0.1.")
      .range(0, 1)
      .follows(kRecipe);
  add("repeated_augmentation", c.repeated_augmentation,
      "Show each image this many times in a row, differently. An epoch then has fewer different ones.")
      .range(1, 100)
      .follows(kRecipe);
  add("bce_loss", c.bce_loss, "Train one-label data by binary cross-entropy for each class.")
      .follows(kRecipe);
  add("bce_target_threshold", c.bce_target_threshold,
      "With that, a class whose share of a mixed image is above this counts in full; 0 means no.")
      .range(0, 0.5)
      .follows(kRecipe);
  add("progressive_sizes", c.progressive_sizes, "Train at these sizes in turn, such as 128,224,288.")
      .range(kSmallestImage, kLargestImage)
      .follows({"recipe", "fine_tune", "image_size"});
  add("progressive_epochs", c.progressive_epochs,
      "Where the size changes, such as 18,41. By default each has an equal share, or the recipe's.")
      .range(kAboveZero);
  add("eval_image_size", c.eval_image_size,
      "The size for evaluation, prediction and export; by default the one last trained at.")
      .range(kSmallestImage, kLargestImage)
      .follows({"recipe", "image_size"});
  add("dropblock_groups", c.dropblock_groups, "The stages that use DropBlock, such as 3,4.").range(1);
  add("dropblock_keep_prob", c.dropblock_keep_prob,
      "The share that it keeps in the last stage by the end; by default 0.9.")
      .range(0.01, 1);
  add("dropblock_size", c.dropblock_size, "The side of its squares; by default 7.").range(1, kLargestImage);
  add("shuffle_window", c.shuffle_window,
      "Shuffle this many images at a time; 0 means all, the default unless remote data outgrows its cache.")
      .range(0);
}

void add_loop_settings(SettingList& list, TrainConfig& c) {
  const auto add = [&](const char* name, auto& field, const char* help) -> Setting& {
    return list.add(name, field, help).rerun(Inherits);
  };
  list.heading("Evaluation, checkpoints and logs");
  list.add("mode", c.mode, "train never evaluates; eval is `eval --watch`.")
      .choices({"train_and_eval", "train", "eval"})
      .by_default("train_and_eval");
  add("epochs_between_evals", c.epochs_between_evals,
      "By default the recipe's: for fast, each epoch but at most 50 times.")
      .prominent()
      .range(kAboveZero)
      .alias("ebe")
      .excluded_by({"steps_per_eval"});
  add("steps_per_eval", c.steps_per_eval, "The same period in steps.")
      .range(1)
      .excluded_by({"epochs_between_evals"});
  add("eval_batch_size", c.eval_batch_size,
      "The most images scored at once. Every image counts, whatever it is.")
      .range(1)
      .prominent();
  add("tta", c.tta, "Score the last step as `eval --tta` does. By default on for the speedrun recipe.")
      .prominent()
      .follows(kRecipe);
  add("save_checkpoints_steps", c.save_checkpoints_steps, "Also save this often; 0 means no.")
      .range(0)
      .by_default(0);
  add("save_checkpoints_secs", c.save_checkpoints_secs, "Save at least this often.").range(0).by_default(600);
  add("keep_checkpoint_max", c.keep_checkpoint_max,
      "Checkpoints to keep beside the best; 0 means all. By default two, and one once the run has ended; but "
      "five with --mode train, --save_checkpoints_steps or an original's recipe.")
      .range(0)
      .prominent();
  add("use_async_checkpointing", c.use_async_checkpointing,
      "Write checkpoints from a copy while training goes on; by default only to Cloud Storage.");
  add("log_steps", c.log_steps,
      "Steps between TensorBoard summaries. By default a hundredth of the run, and at most 100.")
      .range(1)
      .alias("log_step_count_steps");
  add("iterations_per_loop", c.iterations_per_loop,
      "The most steps that the host starts before it waits for a result.")
      .range(1)
      .by_default(100);
  list.add("clean", c.clean, "Delete what earlier runs wrote in --model_dir, and start again.")
      .prominent()
      .by_default(false);
  list.add("allow_changes", c.allow_changes, "Resume even though a setting or the data has changed.")
      .prominent()
      .by_default(false);
}

template <class Config>
void add_export_settings(SettingList& list, Config& c) {
  const auto add = [&](const char* name, auto& field, const char* help) -> Setting& {
    return list.add(name, field, help).rerun(Inherits).output();
  };
  list.heading("Export");
  add("export_dir", c.export_dir, "Where to write the model, as a new numbered version.")
      .path()
      .alias("ed")
      .prominent();
  add("format", c.format, "The files to write; `serve` reads the last.")
      .choices({"saved_model", "onnx", "safetensors"})
      .by_default("saved_model,onnx,safetensors")
      .needs("export_dir");
  add("image_bytes_as_serving_input", c.image_bytes_as_serving_input,
      "The signature `predict` takes image files, as `serving_default` does, rather than a normalised "
      "tensor.")
      .by_default(false)
      .needs("export_dir");
}

}  // namespace

void add_source_settings(SettingList& list, DataConfig& c) {
  add_file_settings(list, c);
  add_bigtable_settings(list, c);
}

void add_data_settings(SettingList& list, DataConfig& c) {
  add_file_settings(list, c);
  list.add("use_synthetic_data", c.use_synthetic_data,
           "Use random images and labels, to try a machine without data.")
      .by_default(false)
      .alias("synth")
      .rerun(Requires)
      .excluded_by(kDataSources);
  list.add("use_cache", c.use_cache,
           "Keep reduced copies of large photos in memory. Results are the same without.")
      .by_default(true)
      .rerun(Inherits);
  add_bigtable_settings(list, c);
}

void add_image_settings(SettingList& list, TrainConfig& c) {
  list.heading("Images");
  list.add("image_size", c.image_size,
           "The side of the model's input. If not given: the pretrained model's, else the data's if uniform "
           "and at most 224, else 224.")
      .range(kSmallestImage, kLargestImage)
      .prominent()
      .rerun(Requires)
      .follows({"pretrained"});
  list.add(
          "resize_mode", c.resize_mode,
          "How a photo is made square: pad and squash keep all of it. If not given: squash under the recipes "
          "fast and finetune; else the pretrained model's, or crop.")
      .choices({"crop", "pad", "squash"})
      .prominent()
      .rerun(Requires)
      .follows({"pretrained", "recipe"});
  list.add(
          "random_flip", c.random_flip,
          "Mirror half the training images. If not given, the recipes fast and finetune turn it off unless a "
          "quick trial shows that a mirror keeps the classes.")
      .by_default(true)
      .prominent()
      .rerun(Requires)
      .follows({"recipe"});
  list.add("random_warp", c.random_warp,
           "In place of the recipe's random crop, magnify some parts of each image and squeeze others, which "
           "cuts nothing off. The recipes fast and finetune turn it on, unless --resize_mode or "
           "--min_crop_scale is given.")
      .by_default(false)
      .rerun(Requires)
      .follows({"recipe", "fine_tune", "resize_mode", "min_crop_scale"});
  list.add("vertical_flip", c.vertical_flip,
           "Turn half of them upside down, as suits leaves, microscopes and aerial views.")
      .by_default(false)
      .prominent()
      .rerun(Requires);
  list.add("quarter_turns", c.quarter_turns,
           "Rotate each by a multiple of 90 degrees, as suits the same subjects.")
      .by_default(false)
      .prominent()
      .rerun(Requires);
  list.add("min_crop_scale", c.min_crop_scale,
           "Train on random crops that keep at least this share of an image's area. By default the recipe's; "
           "fast and finetune crop only if --resize_mode is given.")
      .range(0.01, 1)
      .prominent()
      .rerun(Requires)
      .follows({"recipe", "fine_tune", "resize_mode", "random_warp"});
  list.add("color_jitter", c.color_jitter,
           "Change brightness, contrast and saturation, each by up to this share, such as 0.3.")
      .range(0, 1)
      .by_default(0)
      .prominent()
      .rerun(Requires);
  list.add("max_bad_fraction", c.max_bad_fraction,
           "Stop once more than this share of the training images, and at least ten, are unusable.")
      .range(0, 1)
      .by_default(0.01)
      .rerun(Inherits);
}

void add_network_settings(SettingList& list, TrainConfig& c) {
  const auto add = [&](const char* name, auto& field, const char* help) -> Setting& {
    return list.add(name, field, help).rerun(Requires).follows(kNetwork);
  };
  list.heading("Model");
  add("model", c.model, "A network by timm's name, such as resnet50, or speedrun, from random weights.")
      .prominent()
      .excluded_by({"pretrained"});
  add("resnet_size", c.resnet_size,
      "The depth: 18, 34, 50, 101, 152 or 200, or any other 6n+2 for the three-stage CIFAR network. By "
      "default the recipe's: for fast, 20 up to 64 pixels and else 18.")
      .alias("resnet_depth")
      .alias("rs")
      .prominent();
  add("resnet_version", c.resnet_version,
      "1 means 1.5, the default; paper strides on a bottleneck's first 1x1.")
      .choices({"1", "1.5", "2", "paper"})
      .synonym("1", "1.5")
      .alias("rv");
  add("stages", c.stages, "3 forces the CIFAR network, as for a depth of 50.")
      .range(3, 4)
      .follows({"pretrained", "model", "resnet_size"});
  add("width", c.width, "Multiplies the channels.").range(kAboveZero);
}

void add_device_settings(SettingList& list, DeviceConfig& c) {
  list.heading("Device");
  list.add("device", c.device, "Where to compute; auto takes a TPU or GPU whose plugin is installed.")
      .choices({"auto", "cpu", "gpu", "tpu", "xla-cpu"})
      .by_default("auto")
      .prominent();
  list.add("threads", c.threads, "Threads of the cpu and xla-cpu devices; 0 means every core.")
      .range(0, 4096)
      .by_default(0)
      .prominent()
      .alias("intra_op_parallelism_threads")
      .alias("intra");
  list.add("num_cores", c.num_cores, "TPU cores, or other devices, that share each batch; by default all.")
      .range(1, 4096);
  list.add("pjrt_plugin", c.pjrt_plugin, "The device's PJRT plugin; by default the one that pip installed.")
      .path();
  list.add("dump_stablehlo", c.dump_stablehlo, "A folder for the StableHLO text of each program.").path();
  list.add("transpose_input", c.transpose_input,
           "Send images to the device batch-last; by default on a TPU.");
}

Setting& add_dtype_setting(SettingList& list, std::optional<DType>& dtype) {
  return list.add(
      "dtype", dtype,
      "auto, fp32, bf16 or fp16: the type of convolutions and products. auto is bf16 if the model "
      "was scored in that and it is faster here, and else fp32.");
}

void add_tta_setting(SettingList& list, std::optional<bool>& tta) {
  list.add("tta", tta,
           "Average up to eight views of each image: the flips and turns of training, and shifts.")
      .by_default(false)
      .prominent();
}

void add_model_settings(SettingList& list, std::optional<std::string>& model_dir,
                        std::optional<std::string>& pretrained, std::optional<std::string>& checkpoint,
                        std::optional<bool>& test_input_size) {
  list.heading("Model");
  list.add("model_dir", model_dir, "The folder of a run or an export, or one checkpoint file.")
      .path()
      .alias("md")
      .prominent();
  list.add("pretrained", pretrained,
           "In place of --model_dir: a file or folder of weights, or a Hugging Face name.")
      .prominent();
  list.add("checkpoint", checkpoint,
           "best, last or a step. By default the run's model: the one that `train` scored, or `calibrate` "
           "changed, last.")
      .prominent();
  list.add("test_input_size", test_input_size,
           "Run timm's weights at the test_input_size and test_crop_pct of their config.");
}

void add_classes_setting(SettingList& list, std::optional<std::string>& classes) {
  list.add("classes", classes,
           fmt::format("Classify by these names, with no training: daisy,tulip or a file with one on each "
                       "line. 'NAME: DESCRIPTION' says what a class looks like. --pretrained is then {} by "
                       "default.",
                       kDefaultNetworkForNames))
      .classes()
      .prominent();
}

void add_settings(SettingList& list, TrainConfig& c) {
  list.heading("Run");
  list.add("model_dir", c.model_dir,
           "The run's folder: checkpoints, settings, TensorBoard events and a report.")
      .path()
      .prominent()
      .alias("md")
      .alias("output_dir");
  add_data_settings(list, c);
  add_image_settings(list, c);
  add_network_settings(list, c);
  add_fine_tuning_settings(list, c);
  add_length_settings(list, c);
  add_optimizer_settings(list, c);
  add_method_settings(list, c);
  add_loop_settings(list, c);
  add_export_settings(list, c);
  add_device_settings(list, c);
  list.add("skip_device_check", c.skip_device_check,
           "Train on a GPU or TPU without first comparing its logits and gradients with the CPU's.")
      .by_default(false);
}

void add_settings(SettingList& list, EvaluateConfig& c) {
  add_model_settings(list, c.model_dir, c.pretrained, c.checkpoint, c.test_input_size);
  add_classes_setting(list, c.classes);
  add_data_settings(list, c);
  list.heading("Evaluation");
  list.add("split", c.split,
           "The images to score: train, validation or test. By default, those of `train`'s result.")
      .prominent();
  list.add("report", c.report, "Write an HTML page with the confusion matrix and the worst mistakes.")
      .path()
      .prominent();
  list.add("predictions", c.predictions, "Write a CSV file of each image's label, answer and probabilities.")
      .path()
      .prominent();
  list.add("curves", c.curves, "Write a CSV file of each class's ROC and precision-recall curves.")
      .path()
      .prominent();
  add_tta_setting(list, c.tta);
  list.add("batch_size", c.batch_size, "The most images scored at once. Every image counts, whatever it is.")
      .range(1)
      .alias("eval_batch_size")
      .alias("bs");
  add_dtype_setting(list, c.dtype).alias("dt").alias("precision");
  add_device_settings(list, c);
}

void add_settings(SettingList& list, ExportConfig& c) {
  add_model_settings(list, c.model_dir, c.pretrained, c.checkpoint, c.test_input_size);
  add_classes_setting(list, c.classes);
  add_export_settings(list, c);
  list["export_dir"].required();
  list["format"].prominent();
  list.add("int8", c.int8,
           "Compute in 8-bit integers, which is faster on a CPU. The answers are checked against the float "
           "model's.")
      .by_default(false)
      .prominent();
  list.add("symmetric", c.symmetric,
           "With --int8: one scale for each activation and a zero point of 0, as TensorRT needs. It is less "
           "exact.")
      .by_default(false);
  list.add("data_dir", c.data_dir,
           "The images that --int8 is calibrated and checked on. They need no labels. By default, the run's "
           "own.")
      .path()
      .prominent();
  add_cache_setting(list, c.cache_dir);
}

}  // namespace resnet
