#include "train/config/batches.h"

#include <algorithm>

#include "core/error.h"
#include "core/shape.h"
#include "nn/body.h"

namespace resnet {
namespace {

int64_t divisor_from(int64_t number, int64_t least) {
  while (number % least != 0) ++least;
  return least;
}

// The largest divisor up to `limit`; but where that is so small that batch norm would suffer, the next one.
int64_t divisor_near(int64_t number, int64_t limit) {
  constexpr int64_t kMostShrinking = 4;
  int64_t below = std::min(number, limit);
  while (number % below != 0) --below;
  if (below == number || below * kMostShrinking >= limit) return below;
  return divisor_from(number, limit);
}

// False if the network has no batch norm, or if all of it is frozen or holds its statistics.
bool trains_batch_statistics(const Plan& plan) {
  Graph graph;
  Trace trace = training_trace(graph, plan.step);
  const ModelOutputs outputs = trace_network(plan.network, trace);
  graph.set_output(kLogitsOutput, outputs.logits);
  if (plan.step.classifier_only && outputs.features) graph = without_body(graph, outputs.features.id());
  return std::ranges::count(graph.nodes(), Op::BatchNormTraining, &Node::op) > 0;
}

// Each image would be normalised by its own statistics, which evaluation's moving ones are nothing like.
[[noreturn]] void refuse_batch_norm_on_one(const Plan& plan, int replicas) {
  const std::string way_out =
      plan.batch_size > replicas
          ? "raise --micro_batch_size"
          : fmt::format("raise --batch_size to {} or more{}", 2 * replicas,
                        replicas > 1 ? fmt::format(", since {} devices share it", replicas) : "");
  fail_usage(
      "batch norm cannot be trained on one image at a time; {}, or with --pretrained give "
      "--batch_norm_statistics held",
      way_out);
}

int64_t usual_micro_batch(const Plan& plan, int64_t share, int64_t limit) {
  if (plan.step.classifier_only) return share;
  const int64_t size = divisor_near(share, limit);
  const bool is_too_small = size == 1 && share > 1 && trains_batch_statistics(plan);
  return is_too_small ? divisor_from(share, 2) : size;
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
  if (!s.micro_batch_size) s.micro_batch_size = static_cast<int>(usual_micro_batch(plan, share, limit));
  plan.micro_batch_size = s.micro_batch_size.value();
  if (share % plan.micro_batch_size != 0) {
    fail_usage(
        "--micro_batch_size {} does not divide the {} examples that {} takes in a step; change it, "
        "--batch_size or the number of devices",
        plan.micro_batch_size, share, replicas > 1 ? "each device" : "the device");
  }
  if (plan.micro_batch_size == 1 && trains_batch_statistics(plan)) refuse_batch_norm_on_one(plan, replicas);
  plan.step.micro_batches = static_cast<int>(share / plan.micro_batch_size);

  const int64_t wanted = s.eval_batch_size ? ceil_div(*s.eval_batch_size, replicas) : plan.micro_batch_size;
  plan.eval_batch_size =
      std::min({wanted, comfortable, on_features ? kLargestBatchForFeatures : comfortable});
}

}  // namespace resnet
