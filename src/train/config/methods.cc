#include "train/config/methods.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/machine.h"
#include "core/shape.h"
#include "settings/options.h"

namespace resnet {
namespace {

bool has_items(const std::optional<std::vector<int>>& list) { return list && !list->empty(); }

/// The window that the cache can hold, or 0 if it holds all the data.
int64_t window_for_cache(const DataSplit& split, int64_t cache_bytes) {
  constexpr double kUsableShare = 0.8;
  // Two windows are on the disk at once, with the ends of the pieces that they reach into.
  constexpr double kWindowsOfRoom = 4;
  const auto cache = static_cast<double>(cache_bytes);
  const auto data = static_cast<double>(split.remote_bytes);
  if (data <= kUsableShare * cache) return 0;
  const double share = cache / kWindowsOfRoom / data;
  return std::max<int64_t>(1, std::llround(share * static_cast<double>(split.size())));
}

void plan_shuffling(Plan& plan, TrainConfig& s) {
  const DataSplit& split = plan.dataset.train;
  const int64_t fitting = window_for_cache(split, data_options(s, s.custom).cache_bytes());
  const int64_t window = s.shuffle_window.value_or(fitting);
  s.shuffle_window = plan.order.shuffle_window = window;
  if (fitting == 0) return;
  if (window == 0 || window > 2 * fitting) {
    plan.notes.emplace_back(
        "The cache is too small for the run's --shuffle_window, so data will be fetched many times; raise "
        "--cache_gib.");
  } else {
    plan.notes.push_back(
        fmt::format("The data's {} outgrow the cache, so it is shuffled in windows of {} images.",
                    format_bytes(split.remote_bytes), window));
  }
}

void refuse_on_features(const TrainConfig& s) {
  for (const auto& [flag, on] : {std::pair("mixup_alpha", s.mixup_alpha > 0),
                                 {"cutmix_alpha", s.cutmix_alpha > 0},
                                 {"trivial_augment", s.trivial_augment.value()},
                                 {"rand_augment", s.rand_augment > 0},
                                 {"random_erasing", s.random_erasing > 0},
                                 {"repeated_augmentation", s.repeated_augmentation > 1},
                                 {"vertical_flip", s.vertical_flip.value()},
                                 {"quarter_turns", s.quarter_turns.value()},
                                 {"min_crop_scale", s.min_crop_scale.has_value()},
                                 {"random_warp", s.random_warp.value()},
                                 {"color_jitter", s.color_jitter > 0},
                                 {"stochastic_depth", s.stochastic_depth > 0},
                                 {"progressive_sizes", has_items(s.progressive_sizes)},
                                 {"dropblock_groups", has_items(s.dropblock_groups)}}) {
    if (!on) continue;
    fail_usage("--{} cannot act under --fine_tune, which computes each image's features once; leave one out",
               flag);
  }
}

double forward_multiplications(const Graph& inference) {
  double total = 0;
  for (const Node& node : inference.nodes()) {
    if (node.op != Op::Conv2d) continue;
    const Shape& output = inference.type(node.outputs[0]).shape;
    const Shape& kernel = inference.type(node.inputs[1]).shape;
    total += static_cast<double>(output[1] * output[2] * element_count(kernel));
  }
  return total;
}

}  // namespace

void plan_methods(Plan& plan, TrainConfig& s) {
  if (plan.step.classifier_only) refuse_on_features(s);
  if ((s.dropblock_keep_prob || s.dropblock_size) && !has_items(s.dropblock_groups))
    plan.notes.emplace_back(
        "--dropblock_keep_prob and --dropblock_size have no effect without --dropblock_groups.");
  if (s.stochastic_depth > 0 && s.custom.function)
    fail_usage("--stochastic_depth is for built-in networks, and this program trains '{}'; leave it out",
               s.custom.name);
  plan.order.augmentation.trivial_augment = s.trivial_augment.value();
  plan.order.augmentation.rand_augment = s.rand_augment.value_or(0);
  plan.order.augmentation.random_erasing = s.random_erasing.value_or(0);
  plan.order.repeats = s.repeated_augmentation.value_or(1);
  plan.order.mixing = {s.mixup_alpha.value(), s.cutmix_alpha.value(), plan.micro_batch_size};
  if (plan.order.mixing.enabled() && plan.micro_batch_size < 2)
    fail_usage("--mixup_alpha and --cutmix_alpha need a --micro_batch_size of 2 or more");
  plan.step.average_decay = s.ema_decay.value();
  plan.order.seed = plan.seed;
  plan.order.max_bad_fraction = s.max_bad_fraction.value();
  plan_shuffling(plan, s);
}

bool has_batch_norm(const Plan& plan) {
  return std::ranges::count(plan.info.inference.variables(), Role::Statistic, &Variable::role) > 0;
}

void prefer_muon(Plan& plan, TrainConfig& s) {
  // The shares of a step's multiplications that Muon may add. In equal time it beats Nesterov up to the
  // first: see docs/accuracy.md. Without batch norm, its rival is AdamW.
  constexpr double kLargestShareWithBatchNorm = 0.5, kLargestShareWithout = 0.2;
  const double largest_share = has_batch_norm(plan) ? kLargestShareWithBatchNorm : kLargestShareWithout;
  constexpr double kPassesInStep = 3;  // forward, and a gradient each for the inputs and the kernels
  const bool resized = plan.info.preprocessing != plan.preprocessing;
  const Graph graph = resized ? inference_graph(plan.network) : plan.info.inference;
  const auto examples = static_cast<double>(plan.micro_batch_size * plan.step.micro_batches);
  const double step = kPassesInStep * forward_multiplications(graph) * examples;
  if (muon_multiplications(graph) >= largest_share * step) return;
  s.optimizer = "muon";
  plan.step.optimizer.kind = Optimizer::Muon;
}

}  // namespace resnet
