#include "models/import/torch_import.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "core/error.h"
#include "core/notice.h"
#include "formats/imagenet_classes.h"
#include "io/text.h"
#include "models/common/torch_options.h"
#include "models/import/foreign_model.h"
#include "models/import/torch_names.h"
#include "models/import/torch_preprocessing.h"

namespace resnet {
namespace {

constexpr const char* kMultilabelTask = "multilabel";

WeightMap map_weights(const ForeignWeights& weights, const TorchConfig& config) {
  for (const Family* family : all_families()) {
    if (config.family != nullptr && config.family != family) continue;
    if (std::optional<WeightMap> map = family->map_torch_weights(weights, config)) return *map;
  }
  const std::string first = weights.shapes.empty() ? "" : weights.shapes.begin()->first;
  if (config.family != nullptr) {
    fail(
        "{}: its tensors (the first is '{}') are not those of the '{}' that its config.json names; use the "
        "config that came with these weights",
        weights.path, first, config.architecture);
  }
  fail(
      "{}: its tensors (the first is '{}') do not show which network they are of; if it is one that the "
      "manual lists, give timm's name and preprocessing in a config.json beside the file: "
      "{{\"architecture\": \"NAME\", \"pretrained_cfg\": {{...}}}}",
      weights.path, first);
}

/// Empty if the classes have only numbers. `saved` are those in the file of weights.
std::vector<std::string> class_names(const std::string& source, const TorchConfig& config,
                                     const std::vector<std::string>& saved, int count) {
  if (config.classes != saved && std::ranges::is_permutation(config.classes, saved)) {
    fail("{}: its class_to_idx and its config.json have the classes in different orders; correct the config",
         source);
  }
  if (!config.classes.empty()) return config.classes;
  if (std::ssize(saved) == count) return saved;
  if (!saved.empty() && count > 1) {
    notice("{}: its class_to_idx names {} classes, but it has {}, so they are numbered", source, saved.size(),
           count);
    return {};
  }
  if (!config.has_imagenet_tag) return {};
  std::vector<std::string> names = imagenet_names();
  if (std::ssize(names) != count) return {};
  notice("{}: by its tag it was trained on ImageNet-1k, so its classes take those names", config.source);
  return names;
}

/// Whether each output has a sigmoid of its own.
bool is_multilabel(const TorchConfig& config, const PlainWeights& weights, int outputs) {
  if (outputs == 0) return false;
  if (config.problem_type != ProblemType::Unstated) return config.problem_type == ProblemType::MultiLabel;
  // As in transformers' pipeline. Its loss notes "regression" in the config where that is what it trained.
  const bool is_transformers = config.fields && config.fields->contains("model_type");
  return weights.has_binary_loss || (is_transformers && outputs == 1);
}

/// timm keeps CLIP's projection where a classifier would be. Fine-tuning replaces it, but keeps the name.
bool ends_in_clip_projection(const ForeignModel& model, const TorchConfig& config) {
  constexpr std::array kEmbeddingWidths = {512, 640, 768, 1024, 1280};
  return config.is_clip && model.classes.empty() &&
         std::ranges::count(kEmbeddingWidths, model.map.classes) > 0;
}

/// Empty if the outputs are classes.
std::string why_no_classes(const ForeignModel& model, const TorchConfig& config,
                           const PlainWeights& weights) {
  const int outputs = model.map.classes;
  if (!weights.unknown_head.empty()) {
    return fmt::format("the file does not record what lies between its body and its head's layers '{:.200}'",
                       printable(fmt::to_string(fmt::join(weights.unknown_head, "', '"))));
  }
  if (outputs > 0 && config.problem_type == ProblemType::Regression)
    return "its problem_type is regression, so its outputs are plain numbers";
  const bool is_stated = config.problem_type != ProblemType::Unstated || model.task == kMultilabelTask;
  if (weights.may_end_in_activation && !is_stated) {
    return R"(its classifier is first in a Sequential, which may end in a softmax or a sigmoid (say which in a )"
           R"(config.json beside it, with the "problem_type" "single_label_classification" or )"
           R"("multi_label_classification"))";
  }
  if (outputs > 0 && !config.preprocessing && model.preprocessing.channels == 1) {
    return R"(it takes one channel, for which there is no usual preprocessing (a config.json beside it can give )"
           R"(the "input_size", "mean" and "std" in "pretrained_cfg"))";
  }
  if (ends_in_clip_projection(model, config)) {
    return fmt::format(
        R"(its {} outputs are CLIP's embedding (if they are classes, give their "label_names" in its config.json))",
        outputs);
  }
  return {};
}

}  // namespace

Checkpoint import_torch(const std::string& source, TorchFile file, const TorchConfig& config) {
  // Some, such as resnetblur50, have a plain ResNet's tensors, and would be taken for one.
  if (config.library == TorchConfig::Library::None && needs_config(file.architecture))
    require_config(source, "timm's " + file.architecture, file.architecture);
  PlainWeights weights = with_plain_names(source, std::move(file.tensors), config);
  ForeignModel model = {{source}, /*has_torch_layout=*/true};
  for (const auto& [name, tensor] : weights.tensors) model.shapes[name] = tensor.shape();
  model.preprocessing = config.preprocessing.value_or(torchvision_preprocessing());
  model.map = map_weights(model, config);
  const int64_t channels = torch_input_channels(model);
  // Any other number is refused with the kernel's shape.
  if (channels == 1 || channels == 3)
    model.preprocessing = with_channels(model.preprocessing, static_cast<int>(channels));
  model.classes = class_names(source, config, file.classes, model.map.classes);
  if (is_multilabel(config, weights, model.map.classes)) model.task = kMultilabelTask;
  model.why_no_classes = why_no_classes(model, config, weights);
  // Each tensor is given up as it is read, so that the weights are never held twice.
  model.read = [&](const std::string& name) { return weights.tensors.extract(name).mapped(); };
  Checkpoint checkpoint = to_checkpoint(model);
  if (!config.preprocessing) {
    notice(
        "{}: no config beside it gives the preprocessing; using torchvision's (short side {}, centre {}, "
        "ImageNet's mean and deviation)",
        source, model.preprocessing.steps.front().height, model.preprocessing.shape().height);
  }
  return checkpoint;
}

}  // namespace resnet
