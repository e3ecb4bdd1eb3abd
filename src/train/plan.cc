#include "train/plan.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

#include "core/error.h"
#include "core/notice.h"
#include "core/shape.h"
#include "graph/serialize.h"
#include "io/text.h"
#include "models/resnet.h"
#include "train/methods.h"

namespace resnet {
namespace {

constexpr const char* kStartElsewhere = "use a new --model_dir, or --clean to start again";

void require_same_model(const Origin& origin, const Model* custom) {
  const Checkpoint& from = origin.checkpoint;
  const std::string name = custom != nullptr ? custom->name : "resnet";
  if (from.model == name && from.architecture.empty() == (custom != nullptr)) return;
  fail("{}: holds the model '{}', and this program trains '{}'; go on with the program that made it, or {}",
       from.path, from.model, name,
       origin.kind == Origin::Kind::Resumed ? kStartElsewhere : "choose other weights");
}

void choose_classes(Plan& plan, const Origin& origin) {
  Dataset& data = plan.input.dataset;
  const std::vector<std::string>& known = origin.checkpoint.classes;
  const std::set<std::string> had(known.begin(), known.end());
  const std::set<std::string> has(data.class_names.begin(), data.class_names.end());
  if (had != has || had.size() != known.size()) {
    if (origin.kind == Origin::Kind::Resumed) {
      fail(
          "{}: trained for {} classes, but the data has {} that are not the same; give it as --pretrained "
          "with a new --model_dir to keep the body and train a new classifier",
          origin.checkpoint.path, known.size(), has.size());
    }
    plan.new_classifier = origin.kind == Origin::Kind::Pretrained;
  } else if (known != data.class_names) {
    data.train = relabel(std::move(data.train), data.class_names, known);
    data.validation = relabel(std::move(data.validation), data.class_names, known);
    data.class_names = known;
  }
  plan.info.classes = data.class_names;
}

void choose_input(Plan& plan, const Origin& origin, const Recipe& recipe) {
  TrainInput& input = plan.input;
  Preprocessing& preprocessing = plan.preprocessing;
  const bool inherited =
      origin.kind != Origin::Kind::Scratch && (!plan.settings.pretrained.empty() || !origin.input_changed);
  if (inherited) {
    const auto base = origin.checkpoint.progress.find(kBasePreprocessingKey);
    const bool resized_in_run =
        origin.kind == Origin::Kind::Resumed && base != origin.checkpoint.progress.end();
    preprocessing = resized_in_run ? parse_preprocessing(base->second) : origin.checkpoint.preprocessing;
    if (origin.kind == Origin::Kind::Pretrained || origin.input_changed) {
      const bool resized = input.image_size && *input.image_size != preprocessing.shape().height;
      if (resized) preprocessing = with_size(preprocessing, *input.image_size);
      preprocessing = with_resize_mode(preprocessing, input.resize_mode);
    }
  }
  const ImageShape shape =
      inherited ? preprocessing.shape() : model_input_shape(input.dataset, input.image_size);
  const InputRecipe chosen = input_recipe(recipe.name, shape, input.dataset.image_shape, input.resize_mode);
  if (!inherited) preprocessing = chosen.preprocessing;
  plan.order.augmentation = chosen.augmentation;
  if (!input.random_flip) plan.order.augmentation.flip = false;
  if (shape.height == shape.width) input.image_size = shape.height;
}

Architecture new_architecture(const TrainSettings& s, const Recipe& recipe, const Plan& plan) {
  const ImageShape shape = plan.preprocessing.shape();
  const int side = std::max(shape.height, shape.width);
  const int suitable = s.stages.value_or(side <= 64 ? 3 : 4) == 3 ? 20 : 18;
  Architecture architecture = resolve_architecture(
      {.resnet_size = s.resnet_size.value_or(recipe.defaults.resnet_size.value_or(suitable)),
       .stages = s.stages,
       .width = s.width.value_or(1),
       .resnet_version = s.resnet_version.value_or("1"),
       .image_size = side,
       .classes = static_cast<int>(plan.info.classes.size())});
  architecture.kernel_init = recipe.kernel_init;
  architecture.classifier_init = recipe.classifier_init;
  architecture.zero_gamma = recipe.zero_gamma && architecture.version != Architecture::Version::V2;
  return architecture;
}

int nominal_filters(const Architecture& architecture) { return architecture.stages() == 3 ? 16 : 64; }

Architecture inherited_architecture(const TrainSettings& s, const Origin& origin) {
  Architecture held = parse_architecture(origin.checkpoint.architecture);
  const auto require = [&](bool fits, std::string_view flag) {
    if (fits) return;
    fail_usage(
        "{}: holds a {} of {} stages and {} filters, which --{} contradicts; leave the flag out, or {}",
        origin.checkpoint.path, describe(held), held.stages(), held.filters, flag,
        origin.kind == Origin::Kind::Resumed ? kStartElsewhere : "choose other weights");
  };
  require(s.resnet_size.value_or(held.depth()) == held.depth(), "resnet_size");
  require(s.stages.value_or(held.stages()) == held.stages(), "stages");
  require(!s.resnet_version || parse_resnet_version(*s.resnet_version) == held.version, "resnet_version");
  require(!s.width || std::lround(*s.width * nominal_filters(held)) == held.filters, "width");
  return held;
}

ModelFunction choose_resnet(Plan& plan, const Origin& origin, const Recipe& recipe) {
  TrainSettings& s = plan.settings;
  Architecture architecture = origin.kind == Origin::Kind::Scratch ? new_architecture(s, recipe, plan)
                                                                   : inherited_architecture(s, origin);
  if (plan.new_classifier) {
    architecture.classes = static_cast<int>(plan.info.classes.size());
    architecture.classifier_init = recipe.classifier_init;
  }
  s.resnet_size = architecture.depth();
  s.stages = architecture.stages();
  s.resnet_version = name_of(architecture.version);
  if (!s.width) s.width = static_cast<double>(architecture.filters) / nominal_filters(architecture);
  plan.info.architecture = serialize(architecture);
  return resnet_function(architecture, plan_drop_block(s, architecture.stages()));
}

void choose_network(Plan& plan, const Origin& origin, const Recipe& recipe, const Model* custom) {
  const TrainSettings& s = plan.settings;
  if (custom != nullptr) {
    if (s.resnet_size || s.stages || s.resnet_version || s.width || !s.dropblock_groups.empty()) {
      fail_usage(
          "--resnet_size, --resnet_version, --stages, --width and --dropblock_groups shape a ResNet, not the "
          "model '{}'",
          custom->name);
    }
    plan.info.model = custom->name;
    plan.step.loss = custom->loss;
  }
  plan.network = {custom != nullptr ? custom->function : choose_resnet(plan, origin, recipe),
                  {std::ssize(plan.info.classes), s.batch_norm_decay.value_or(0)},
                  images_type(plan.preprocessing),
                  plan.preprocessing.normalization};
  plan.info.preprocessing = plan.phases.back().evaluation;
  plan.info.inference = inference_graph(plan.network_for(plan.info.preprocessing));
  if (custom != nullptr && origin.kind == Origin::Kind::Resumed && !s.allow_changes &&
      serialize(inference_graph(plan.network_for(origin.checkpoint.preprocessing))) !=
          serialize(origin.checkpoint.inference)) {
    fail("{}: the model function of '{}' has changed since; {}, or pass --allow_changes",
         origin.checkpoint.path, custom->name, kStartElsewhere);
  }
}

std::vector<std::string> frozen_scopes(const std::string& freeze, const Graph& inference) {
  std::vector<std::string> scopes = split_list(freeze);
  for (std::string& scope : scopes) {
    if (scope.find_first_not_of("0123456789") == std::string::npos) scope.insert(0, "stage");
    const auto inside = [&](const Variable& variable) {
      return (variable.name + "/").starts_with(scope + "/");
    };
    if (std::ranges::any_of(inference.variables(), inside)) continue;
    std::string names;
    std::set<std::string> seen;
    for (const Variable& variable : inference.variables()) {
      const std::string top = variable.name.substr(0, variable.name.find('/'));
      if (seen.insert(top).second) names += (names.empty() ? "" : ",") + top;
    }
    fail_usage("--freeze: the model has no '{}'; choose among {}", scope, names);
  }
  return scopes;
}

// The largest divisor up to `limit`; but where that is so small that batch norm would suffer, the next one.
int64_t divisor_near(int64_t number, int64_t limit) {
  int64_t divisor = std::min(number, limit);
  while (number % divisor != 0) --divisor;
  if (divisor == number || divisor * 4 >= limit) return divisor;
  for (divisor = limit; number % divisor != 0;) ++divisor;
  return divisor;
}

// Checks on the way that the model has the same variables at every size.
int64_t comfortable_at_every_size(const Plan& plan, const Backend& backend) {
  int64_t least = comfortable_batch_size(plan.info.inference, backend);
  const auto same = [](const Variable& a, const Variable& b) { return a.name == b.name && a.type == b.type; };
  for (const Phase& phase : plan.phases) {
    if (phase.training == plan.info.preprocessing) continue;
    const Graph graph = inference_graph(plan.network_for(phase.training));
    if (!std::ranges::equal(graph.variables(), plan.info.inference.variables(), same))
      fail_usage(
          "the model's variables depend on the size of its images; leave out --progressive_sizes and "
          "--eval_image_size");
    least = std::min(least, comfortable_batch_size(graph, backend));
  }
  return least;
}

void split_batch(Plan& plan, const Recipe& recipe, const Backend& backend) {
  TrainSettings& s = plan.settings;
  const int replicas = backend.all_replicas();
  if (plan.batch_size % replicas != 0) {
    fail_usage("--batch_size {} cannot be shared evenly by {} devices; use a multiple of {}", plan.batch_size,
               replicas, replicas);
  }
  const int64_t share = plan.batch_size / replicas;
  const int64_t comfortable = comfortable_at_every_size(plan, backend);
  const int64_t limit = recipe.largest_micro_batch > 0
                            ? std::min<int64_t>(comfortable, recipe.largest_micro_batch)
                            : comfortable;
  plan.micro_batch_size = s.micro_batch_size.value_or(s.fine_tune ? share : divisor_near(share, limit));
  if (share % plan.micro_batch_size != 0) {
    fail_usage(
        "--micro_batch_size {} does not divide the {} examples that {} takes in a step; change it, "
        "--batch_size or the number of devices",
        plan.micro_batch_size, share, replicas > 1 ? "each device" : "the device");
  }
  s.micro_batch_size = static_cast<int>(plan.micro_batch_size);
  plan.step.micro_batches = static_cast<int>(share / plan.micro_batch_size);
  const int64_t asked = s.eval_batch_size ? ceil_div(*s.eval_batch_size, replicas) : plan.micro_batch_size;
  plan.eval_batch_size = std::min(asked, s.fine_tune ? std::min<int64_t>(comfortable, 32) : comfortable);
}

std::vector<float> balanced_weights(const Dataset& data) {
  const std::vector<int64_t> counts = class_counts(data.train, std::ssize(data.class_names));
  const auto present =
      static_cast<double>(std::ranges::count_if(counts, [](int64_t count) { return count > 0; }));
  std::vector<float> weights;
  weights.reserve(counts.size());
  for (int64_t count : counts) {
    weights.push_back(static_cast<float>(static_cast<double>(data.train.size()) /
                                         (present * static_cast<double>(std::max<int64_t>(count, 1)))));
  }
  return weights;
}

void require_sense(const TrainSettings& s, const Dataset& data) {
  if (s.pretrained.empty() && (s.fine_tune || s.recipe == "finetune")) {
    fail_usage("{} needs weights to start from; give --pretrained, such as timm/resnet18.a1_in1k",
               s.fine_tune ? "--fine_tune" : "--recipe finetune");
  }
  if (s.pretrained.empty() && !s.freeze.empty())
    notice("Without --pretrained, --freeze holds random weights.");
  if ((s.early_stopping_patience > 0 || s.stop_threshold) && (!s.evaluate || data.validation.empty())) {
    fail_usage(
        "--early_stopping_patience and --stop_threshold need validation data and --mode train_and_eval");
  }
}

}  // namespace

Network Plan::network_for(const Preprocessing& images) const {
  Network sized = network;
  sized.images = images_type(images);
  return sized;
}

LoaderOptions Plan::loading(const Preprocessing& images, int64_t batch_size, const Group& group) const {
  return {images, batch_size, input.loader_threads, group.rank(), group.size()};
}

Plan make_plan(TrainSettings settings, TrainInput input, const Origin& origin, const Model* custom,
               const Backend& backend) {
  const std::string recipe_name = settings.recipe.value_or(settings.pretrained.empty() ? "fast" : "finetune");
  settings.recipe = recipe_name;
  require_sense(settings, input.dataset);
  if (origin.kind != Origin::Kind::Scratch) require_same_model(origin, custom);
  const Recipe recipe = recipe_named(recipe_name, settings.fine_tune);
  const bool may_take_muon = recipe.prefers_muon && !settings.optimizer && settings.pretrained.empty();
  Plan plan = {plan_optimization(settings, recipe, input.dataset.train.size(), backend.all_replicas())};
  plan.settings = std::move(settings);
  plan.input = std::move(input);
  plan.custom = custom;
  plan.info.data_record = plan.input.dataset.record;
  choose_classes(plan, origin);
  choose_input(plan, origin, recipe);
  plan_phases(plan, recipe);
  choose_network(plan, origin, recipe, custom);
  split_batch(plan, recipe, backend);
  plan_methods(plan);
  if (may_take_muon) prefer_muon(plan);
  plan.step.frozen_scopes = frozen_scopes(plan.settings.freeze, plan.info.inference);
  plan.step.classifier_only = plan.settings.fine_tune;
  if (plan.settings.class_weights == "balanced") plan.class_weights = balanced_weights(plan.input.dataset);
  return plan;
}

int64_t comfortable_batch_size(const Graph& inference, const Backend& backend) {
  // Counted in outputs of convolutions: 32 images for ResNet-50 at 224 pixels, and 256 on an accelerator.
  constexpr int64_t kActivations = 400'000'000;
  const int64_t budget = kActivations * (backend.is_accelerator() ? 8 : 1);
  int64_t per_example = 1;
  for (const Node& node : inference.nodes()) {
    const Shape& shape = inference.type(node.outputs[0]).shape;
    if (node.op == Op::Conv2d || node.op == Op::Input)
      per_example += element_count({shape.begin() + 1, shape.end()});
  }
  return static_cast<int64_t>(
      std::bit_floor(static_cast<uint64_t>(std::max<int64_t>(4, budget / per_example))));
}

}  // namespace resnet
