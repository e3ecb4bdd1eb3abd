#include "train/config/batches.h"

#include <algorithm>

#include "core/error.h"
#include "core/shape.h"

namespace resnet {
namespace {

// The largest divisor up to `limit`; but where that is so small that batch norm would suffer, the next one.
int64_t divisor_near(int64_t number, int64_t limit) {
  constexpr int64_t kMostShrinking = 4;
  int64_t below = std::min(number, limit);
  while (number % below != 0) --below;
  if (below == number || below * kMostShrinking >= limit) return below;
  int64_t above = limit;
  while (number % above != 0) ++above;
  return above;
}

// Checks on the way that the model has the same variables at every size.
int64_t comfortable_at_every_size(const Plan& plan, const DeviceFacts& device) {
  int64_t least = comfortable_batch_size(plan.info.inference, device);
  const auto same = [](const Variable& a, const Variable& b) { return a.name == b.name && a.type == b.type; };
  for (const Phase& phase : plan.phases) {
    if (phase.training == plan.info.preprocessing) continue;
    const Graph graph = inference_graph(plan.network_for(phase.training));
    if (!std::ranges::equal(graph.variables(), plan.info.inference.variables(), same)) {
      fail_usage(
          "the model's variables depend on the size of its images; leave out --progressive_sizes and "
          "--eval_image_size");
    }
    least = std::min(least, comfortable_batch_size(graph, device));
  }
  return least;
}

}  // namespace

void plan_micro_batches(Plan& plan, TrainConfig& s, const Recipe& recipe, const DeviceFacts& device) {
  // Under --fine_tune a step is cheap at any size, and only the pass that makes the features needs room.
  constexpr int64_t kLargestBatchForFeatures = 32;
  const int replicas = device.replicas;
  if (plan.batch_size % replicas != 0) {
    fail_usage("--batch_size {} cannot be shared evenly by {} devices; use a multiple of {}", plan.batch_size,
               replicas, replicas);
  }
  const bool on_features = plan.step.classifier_only;
  const int64_t share = plan.batch_size / replicas;
  const int64_t comfortable = comfortable_at_every_size(plan, device);
  const int64_t limit = std::min(comfortable, recipe.largest_micro_batch.value_or(comfortable));
  if (!s.micro_batch_size)
    s.micro_batch_size = static_cast<int>(on_features ? share : divisor_near(share, limit));
  plan.micro_batch_size = s.micro_batch_size.value();
  if (share % plan.micro_batch_size != 0) {
    fail_usage(
        "--micro_batch_size {} does not divide the {} examples that {} takes in a step; change it, "
        "--batch_size or the number of devices",
        plan.micro_batch_size, share, replicas > 1 ? "each device" : "the device");
  }
  plan.step.micro_batches = static_cast<int>(share / plan.micro_batch_size);

  const int64_t wanted = s.eval_batch_size ? ceil_div(*s.eval_batch_size, replicas) : plan.micro_batch_size;
  plan.eval_batch_size =
      std::min({wanted, comfortable, on_features ? kLargestBatchForFeatures : comfortable});
}

}  // namespace resnet
