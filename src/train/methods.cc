#include "train/methods.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/machine.h"
#include "core/notice.h"
#include "core/shape.h"

namespace resnet {
namespace {

std::vector<int> whole_numbers(const std::string& list, std::string_view flag, int low, int high) {
  const std::string expected = fmt::format("a list of whole numbers from {} to {}", low, high);
  std::vector<int> numbers;
  for (const double number : parse_numbers(list, flag, expected)) {
    if (number < low || number > high || number != std::floor(number))
      fail_usage("--{} takes {}, not '{}'", flag, expected, list);
    numbers.push_back(static_cast<int>(number));
  }
  return numbers;
}

std::vector<double> epochs_of_resizing(const Plan& plan, const Recipe& recipe, size_t count) {
  const std::string& given = plan.settings.progressive_epochs;
  std::vector<double> epochs = parse_numbers(given, "progressive_epochs", "epochs, such as 18,41");
  if (!given.empty()) {
    if (epochs.size() == count && std::ranges::adjacent_find(epochs, std::greater_equal()) == epochs.end())
      return epochs;
    fail_usage("--progressive_epochs takes rising epochs, one fewer than --progressive_sizes, not '{}'",
               given);
  }
  for (size_t i = 0; i < count; ++i) {
    epochs.push_back(recipe.size_epochs.size() == count
                         ? plan.stretched(recipe.size_epochs[i], recipe.nominal_epochs)
                         : plan.stretched(static_cast<double>(i + 1) / static_cast<double>(count + 1), 1));
  }
  return epochs;
}

// Two windows are on the disk at once, with the ends of the pieces that they reach into.
int64_t window_for_cache(const Split& split, int64_t cache_bytes) {
  if (static_cast<double>(split.remote_bytes) <= 0.8 * static_cast<double>(cache_bytes)) return 0;
  const double share = static_cast<double>(cache_bytes) / 4 / static_cast<double>(split.remote_bytes);
  return std::max<int64_t>(1, std::llround(share * static_cast<double>(split.size())));
}

void plan_shuffling(Plan& plan) {
  const Split& split = plan.input.dataset.train;
  const int64_t fitting = window_for_cache(split, plan.input.cache_bytes);
  const int64_t window = plan.order.shuffle_window = plan.settings.shuffle_window.value_or(fitting);
  plan.settings.shuffle_window = window;
  if (fitting == 0) return;
  if (window == 0 || window > 2 * fitting) {
    notice(
        "The cache is too small for the run's --shuffle_window, so data will be fetched many times; raise "
        "--cache_gib.");
  } else {
    notice("The data's {} outgrow the cache, so it is shuffled in windows of {} images.",
           format_bytes(split.remote_bytes), window);
  }
}

void refuse_on_features(const TrainSettings& s) {
  for (const auto& [flag, on] : {std::pair("mixup_alpha", s.mixup_alpha > 0),
                                 {"cutmix_alpha", s.cutmix_alpha > 0},
                                 {"trivial_augment", s.trivial_augment},
                                 {"progressive_sizes", !s.progressive_sizes.empty()},
                                 {"dropblock_groups", !s.dropblock_groups.empty()}}) {
    if (on)
      fail_usage(
          "--{} cannot act under --fine_tune, which computes each image's features once; leave one out",
          flag);
  }
}

}  // namespace

void plan_phases(Plan& plan, const Recipe& recipe) {
  TrainSettings& s = plan.settings;
  const ImageShape shape = plan.preprocessing.shape();
  if (s.progressive_sizes.empty() && !s.fine_tune) {
    for (const double scale : recipe.size_scales)
      s.progressive_sizes += fmt::format("{}{}", s.progressive_sizes.empty() ? "" : ",",
                                         std::max(4L, std::lround(scale * shape.height)));
  }
  std::vector<int> sizes = whole_numbers(s.progressive_sizes, "progressive_sizes", 4, 4096);
  if ((!sizes.empty() || s.eval_image_size) && shape.height != shape.width)
    fail_usage("--progressive_sizes and --eval_image_size need a square input; give --image_size");
  if (sizes.empty()) sizes = {shape.height};
  const std::vector<double> epochs = epochs_of_resizing(plan, recipe, sizes.size() - 1);
  const auto at = [&](int size) {
    return size == shape.height ? plan.preprocessing : with_size(plan.preprocessing, size);
  };
  for (size_t i = 0; i < sizes.size(); ++i) {
    const int64_t first = i == 0 ? 0 : plan.step_at(epochs[i - 1]);
    if (first >= plan.total_steps) {
      notice("The run ends before its images reach {} pixels.", sizes[i]);
      break;
    }
    if (!plan.phases.empty() && plan.phases.back().first_step == first) plan.phases.pop_back();
    plan.phases.push_back({first, at(sizes[i]), at(s.eval_image_size.value_or(sizes[i]))});
  }
}

DropBlockOptions plan_drop_block(TrainSettings& s, int stages) {
  DropBlockOptions options = {whole_numbers(s.dropblock_groups, "dropblock_groups", 1, stages)};
  if (options.stages.empty()) {
    if (s.dropblock_keep_prob || s.dropblock_size)
      notice("--dropblock_keep_prob and --dropblock_size have no effect without --dropblock_groups.");
    return options;
  }
  s.dropblock_keep_prob = options.keep_prob = s.dropblock_keep_prob.value_or(options.keep_prob);
  s.dropblock_size = options.size = s.dropblock_size.value_or(options.size);
  return options;
}

void prefer_muon(Plan& plan) {
  constexpr double kLargestShareOfStep = 0.2;
  const Graph graph = inference_graph(plan.network);
  double forward = 0;
  for (const Node& node : graph.nodes()) {
    if (node.op != Op::Conv2d) continue;
    const Shape& output = graph.type(node.outputs[0]).shape;
    forward += static_cast<double>(output[1] * output[2] * element_count(graph.type(node.inputs[1]).shape));
  }
  const double step = 3 * forward * static_cast<double>(plan.micro_batch_size * plan.step.micro_batches);
  if (muon_multiplications(graph.variables()) >= kLargestShareOfStep * step) return;
  plan.settings.optimizer = "muon";
  plan.step.optimizer.kind = Optimizer::Muon;
}

void plan_methods(Plan& plan) {
  const TrainSettings& s = plan.settings;
  if (s.fine_tune) refuse_on_features(s);
  plan.order.augmentation.trivial_augment = s.trivial_augment;
  plan.order.mixing = {s.mixup_alpha, s.cutmix_alpha, plan.micro_batch_size};
  plan.step.mixed = plan.order.mixing.enabled();
  if (plan.step.mixed && plan.micro_batch_size < 2)
    fail_usage("--mixup_alpha and --cutmix_alpha need a --micro_batch_size of 2 or more");
  plan.step.average_decay = s.ema_decay;
  plan.order.seed = static_cast<uint64_t>(s.seed);
  plan.order.max_bad_fraction = plan.input.max_bad_fraction;
  plan_shuffling(plan);
}

}  // namespace resnet
