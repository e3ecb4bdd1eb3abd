#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace resnet {

/// How to train, under the names of the flags, whose help says what each means (app/train_flags.cc).
/// What is left empty comes from the recipe, the data or the starting weights: see `make_plan`.
struct TrainSettings {
  std::optional<std::string> recipe;
  int64_t seed = 0;

  std::optional<int> resnet_size, stages;
  std::optional<std::string> resnet_version;
  std::optional<double> width;

  std::string pretrained;
  bool fine_tune = false;
  std::string freeze;

  std::optional<double> train_epochs;
  std::optional<int64_t> train_steps, max_train_steps, num_train_images;
  std::string time_budget;
  std::optional<int> batch_size, micro_batch_size, eval_batch_size;

  std::optional<std::string> optimizer, weight_decay_scope;
  double momentum = 0.9;
  std::optional<double> weight_decay, label_smoothing, batch_norm_decay;
  std::string class_weights = "none";

  std::optional<std::string> learning_rate_schedule;
  std::optional<double> learning_rate, base_learning_rate, warmup_epochs;
  std::string decay_epochs;

  double ema_decay = 0, mixup_alpha = 0, cutmix_alpha = 0;
  bool trivial_augment = false;
  std::optional<int> eval_image_size;
  std::string progressive_sizes, progressive_epochs;
  std::string dropblock_groups;
  std::optional<double> dropblock_keep_prob;
  std::optional<int> dropblock_size;
  std::optional<int64_t> shuffle_window;

  std::string dtype = "fp32";
  std::string loss_scale;

  bool evaluate = true;
  std::optional<double> epochs_between_evals, stop_threshold;
  std::optional<int64_t> steps_per_eval;
  int early_stopping_patience = 0;

  int64_t save_checkpoints_steps = 0;
  double save_checkpoints_secs = 600;
  int keep_checkpoint_max = 5;
  std::optional<bool> use_async_checkpointing;
  std::optional<int64_t> log_steps;
  int iterations_per_loop = 100;
  bool allow_changes = false;
};

}  // namespace resnet
