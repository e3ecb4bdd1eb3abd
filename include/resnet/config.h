#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "resnet/data_config.h"
#include "resnet/model.h"
#include "resnet/split.h"

/// What to ask of the library. A field has the name, the meaning and the limits of the command's flag, which
/// `resnet train --help_all` describes. One that is left empty is a flag left out: it comes from the run that
/// is resumed, the recipe, the data or the weights.
/// Set fields by name: their order may change.
namespace resnet {

struct DeviceConfig {
  std::optional<std::string> device;  ///< "auto", "cpu", "gpu", "tpu" or "xla-cpu"
  std::optional<int> threads;
  std::optional<int> num_cores;  ///< devices that share each batch
  std::optional<std::string> pjrt_plugin, dump_stablehlo;
  std::optional<bool> transpose_input;
};

/// What the loss is multiplied by, so that small half-precision gradients survive.
struct LossScaling {
  std::optional<double> fixed;  ///< without it, the scale is dynamic
};

struct TrainConfig : DataConfig, DeviceConfig {
  std::optional<std::string> model_dir;  ///< by default under runs/, and named after the data
  /// Parts of your own. Without a `function`, they apply to a built-in or pretrained network.
  Model custom;

  // Images and labels
  std::optional<int> image_size;
  std::optional<std::string> resize_mode;
  std::optional<bool> random_flip, vertical_flip, quarter_turns, random_warp;
  std::optional<double> min_crop_scale, color_jitter;
  std::optional<double> max_bad_fraction;
  std::optional<double> false_alarms;

  // The network
  std::optional<std::string> model;
  std::optional<int> resnet_size, stages;
  std::optional<std::string> resnet_version;
  std::optional<double> width;

  // Fine-tuning
  std::optional<std::string> pretrained;  ///< weights, "auto" or "none"
  std::optional<double> max_model_mb;
  std::optional<std::string> classes;
  std::optional<bool> fine_tune;
  std::optional<std::vector<std::string>> freeze;
  std::optional<std::string> class_weights;
  std::optional<int> early_stopping_patience;
  std::optional<std::string> best_metric;
  std::optional<std::string> batch_norm_statistics;  ///< "batch" or "held"
  std::optional<double> layer_decay;
  std::optional<bool> fallback;

  // Recipe and length
  std::optional<std::string> recipe;
  std::optional<double> train_epochs;
  std::optional<int64_t> train_steps, max_train_steps;
  std::optional<std::chrono::duration<double>> time_budget;
  std::optional<double> stop_threshold;
  std::optional<int> batch_size, micro_batch_size;
  std::optional<int64_t> num_train_images;
  std::optional<int64_t> seed;

  // The optimiser
  std::optional<std::string> optimizer;
  std::optional<double> momentum;
  std::optional<std::string> weight_decay_scope;
  std::optional<double> weight_decay, label_smoothing, batch_norm_decay;
  std::optional<std::string> learning_rate_schedule;
  std::optional<double> learning_rate, base_learning_rate, warmup_epochs;
  std::optional<std::vector<double>> decay_epochs;
  std::optional<double> clip_gradient_norm;
  std::optional<DType> dtype;  ///< F32, BF16 or F16; empty leaves it to the recipe, which for ours is auto
  std::optional<LossScaling> loss_scale;

  // Methods
  std::optional<double> ema_decay, mixup_alpha, cutmix_alpha, stochastic_depth;
  std::optional<bool> trivial_augment;
  std::optional<double> rand_augment, random_erasing;
  std::optional<int> repeated_augmentation;
  std::optional<bool> bce_loss;
  std::optional<double> bce_target_threshold;
  std::optional<std::vector<int>> progressive_sizes;
  std::optional<std::vector<double>> progressive_epochs;
  std::optional<int> eval_image_size;
  std::optional<std::vector<int>> dropblock_groups;
  std::optional<double> dropblock_keep_prob;
  std::optional<int> dropblock_size;
  std::optional<int64_t> shuffle_window;

  // Evaluation, checkpoints and logs
  std::optional<std::string> mode;  ///< "train_and_eval" or "train"
  std::optional<double> epochs_between_evals;
  std::optional<int64_t> steps_per_eval;
  std::optional<int> eval_batch_size;
  std::optional<bool> tta;
  std::optional<int64_t> save_checkpoints_steps;
  std::optional<double> save_checkpoints_secs;
  std::optional<int> keep_checkpoint_max;
  std::optional<bool> use_async_checkpointing;
  std::optional<int64_t> log_steps;
  std::optional<int> iterations_per_loop;
  std::optional<bool> clean, allow_changes;
  std::optional<bool> skip_device_check;

  // An export at the end
  std::optional<std::string> export_dir;
  std::optional<std::vector<std::string>> format;
  std::optional<bool> image_bytes_as_serving_input;
};

/// Name one of `model_dir` and `pretrained`. With no data named, the model is scored on its run's own.
struct EvaluateConfig : DataConfig, DeviceConfig {
  std::optional<std::string> model_dir, pretrained;
  std::optional<std::string> checkpoint;  ///< "best", "last" or a step
  /// Prepare images for timm's weights by the test_input_size and test_crop_pct of their config.
  std::optional<bool> test_input_size;
  /// "daisy,tulip", or a file with a name on each line: classify by these, with no training.
  std::optional<std::string> classes;
  std::optional<Split> split;  ///< by default Validation
  std::optional<int> batch_size;
  std::optional<DType> dtype;                      ///< empty means auto
  std::optional<bool> tta;                         ///< average the logits of several views of each image
  std::optional<std::string> report;               ///< an HTML file to write
  std::optional<std::string> predictions, curves;  ///< CSV files to write
  /// Only its `input` and `metrics` count: the network comes from the checkpoint.
  Model custom;
};

struct ExportConfig {
  std::optional<std::string> model_dir, pretrained, checkpoint;  ///< as in `EvaluateConfig`
  std::optional<std::string> export_dir;                         ///< required
  std::optional<std::vector<std::string>> format;  ///< some of "saved_model", "onnx" and "safetensors"
  std::optional<bool> image_bytes_as_serving_input;
  std::optional<bool> test_input_size;  ///< as in `EvaluateConfig`
  std::optional<bool> int8;
  std::optional<std::string> data_dir;  ///< the images for `int8`; by default those of the model's run
  std::optional<std::string> cache_dir;
  std::optional<std::string> classes;  ///< as in `EvaluateConfig`
  std::optional<bool> symmetric;       ///< `int8` in the form that TensorRT takes
};

}  // namespace resnet
