#include "models/torch_import.h"

#include <array>

#include "core/dtype.h"
#include "core/error.h"
#include "core/notice.h"
#include "models/foreign_model.h"
#include "models/resnet.h"

namespace resnet {
namespace {

/// One library's names for the modules. A block takes the stage and its own index, a layer its own.
struct TorchNaming {
  const char *stem_conv, *stem_norm, *block, *conv, *norm, *shortcut, *shortcut_norm, *classifier;
  int first_index;  ///< of stages and layers; blocks count from 0
};

constexpr TorchNaming kTorchvisionNaming = {"conv1",        "bn1",          "layer{}.{}.", "conv{}", "bn{}",
                                            "downsample.0", "downsample.1", "fc",          1};
constexpr TorchNaming kTransformersNaming = {"resnet.embedder.embedder.convolution",
                                             "resnet.embedder.embedder.normalization",
                                             "resnet.encoder.stages.{}.layers.{}.",
                                             "layer.{}.convolution",
                                             "layer.{}.normalization",
                                             "shortcut.convolution",
                                             "shortcut.normalization",
                                             "classifier.1",
                                             0};

/// Parts of tensor names that give a variant away.
constexpr std::array<std::pair<const char*, const char*>, 6> kVariantMarks = {{
    {".se.", "a ResNet with squeeze-and-excitation or ECA"},
    {"conv1.0.", "a ResNet with a deep stem (ResNet-C, D or T)"},
    {"downsample.2.", "a ResNet with pooling shortcuts (ResNet-D)"},
    {"stages.0.blocks.", "timm's ResNetV2 (BiT), or another of its staged networks,"},
    {"attnpool.", "CLIP's ResNet"},
    {".convs.", "Res2Net"},
}};

std::string block_module(const TorchNaming& naming, int stage, int block) {
  return fmt::format(fmt::runtime(naming.block), stage + naming.first_index, block);
}

std::string layer_module(const TorchNaming& naming, const char* pattern, int layer) {
  return fmt::format(fmt::runtime(pattern), layer + naming.first_index);
}

/// Their module for each of our scopes.
std::map<std::string, std::string> torch_modules(const TorchNaming& naming,
                                                 const Architecture& architecture) {
  std::map<std::string, std::string> modules = {{"stem/conv", naming.stem_conv},
                                                {"stem/norm", naming.stem_norm},
                                                {kClassifierScope, naming.classifier}};
  for (int stage = 0; stage < architecture.stages(); ++stage) {
    for (int block = 0; block < architecture.blocks[stage]; ++block) {
      const std::string ours = fmt::format("stage{}/block{}/", stage + 1, block + 1);
      const std::string theirs = block_module(naming, stage, block);
      modules[ours + "shortcut"] = theirs + naming.shortcut;
      modules[ours + "shortcut_norm"] = theirs + naming.shortcut_norm;
      for (int layer = 0; layer < 3; ++layer) {
        modules[fmt::format("{}conv{}", ours, layer + 1)] = theirs + layer_module(naming, naming.conv, layer);
        modules[fmt::format("{}norm{}", ours, layer + 1)] = theirs + layer_module(naming, naming.norm, layer);
      }
    }
  }
  return modules;
}

const char* torch_suffix(const Variable& variable) {
  if (variable.role == Role::Kernel || variable.role == Role::NormScale) return ".weight";
  if (variable.role != Role::Statistic) return ".bias";
  return variable.name.ends_with("mean") ? ".running_mean" : ".running_var";
}

/// [out, in, height, width] becomes [height, width, in, out], and [out, in] becomes [in, out].
Shape our_axis_order(const Shape& shape) {
  if (shape.size() == 4) return {shape[2], shape[3], shape[1], shape[0]};
  return {shape.rbegin(), shape.rend()};
}

Tensor in_our_axis_order(const Tensor& stored) {
  if (stored.shape().size() < 2 || !is_float(stored.dtype())) return stored;
  const Tensor source = converted(stored, DType::F32);
  Tensor result(DType::F32, our_axis_order(source.shape()));
  const int64_t outputs = source.shape()[0];
  const int64_t inputs = source.shape()[1];
  const int64_t taps = source.size() / (outputs * inputs);
  const float* from = source.values<float>().data();
  float* to = result.values<float>().data();
  // A cache line of outputs at a time, so that both sides stream.
  constexpr int64_t kRun = 16;
  for (int64_t first = 0; first < outputs; first += kRun) {
    const int64_t end = std::min(first + kRun, outputs);
    for (int64_t input = 0; input < inputs; ++input) {
      for (int64_t tap = 0; tap < taps; ++tap) {
        for (int64_t output = first; output < end; ++output) {
          to[(tap * inputs + input) * outputs + output] = from[(output * inputs + input) * taps + tap];
        }
      }
    }
  }
  return result;
}

/// Without step counters, and without the prefixes of DataParallel, torch.compile and other wrappers.
TensorMap unwrapped(TensorMap tensors) {
  std::erase_if(tensors, [](const auto& entry) { return entry.first.ends_with(".num_batches_tracked"); });
  while (!tensors.empty()) {
    const std::string& first = tensors.begin()->first;
    const std::string prefix = first.substr(0, first.find('.') + 1);
    if (prefix.empty() || !tensors.rbegin()->first.starts_with(prefix)) break;
    TensorMap inner;
    for (const auto& [name, tensor] : tensors) inner[name.substr(prefix.size())] = tensor;
    tensors = std::move(inner);
  }
  return tensors;
}

/// Finds tensors by module, with their axes in our order.
struct TorchWeights {
  const ForeignModel& model;
  const TorchNaming& naming;

  Shape weight(const std::string& module, size_t rank) const {
    const auto found = model.shapes.find(module + ".weight");
    return found != model.shapes.end() && found->second.size() == rank ? found->second : Shape();
  }
  Shape kernel(int stage, int block, int layer) const {
    return weight(block_module(naming, stage, block) + layer_module(naming, naming.conv, layer), 4);
  }
};

void refuse_known_variants(const TorchWeights& weights) {
  const ForeignModel& model = weights.model;
  for (const auto& [name, shape] : model.shapes) {
    for (const auto& [mark, variant] : kVariantMarks) {
      if (name.find(mark) != std::string::npos)
        refuse_variant(model.path, fmt::format("{} (it has '{}')", variant, name));
    }
  }
  const Shape stem = weights.weight(weights.naming.stem_conv, 4);
  const Shape second = weights.kernel(0, 0, 1);
  if (stem.empty() || second.empty()) {
    refuse_variant(model.path, fmt::format("a network that is no ResNet classifier of torchvision, timm or "
                                           "transformers (its first tensor is '{}')",
                                           model.shapes.empty() ? "" : model.shapes.begin()->first));
  }
  if (second[2] != second[3]) refuse_variant(model.path, "ResNeXt (grouped convolutions)");
  if (second[3] != stem[3]) refuse_variant(model.path, "Wide ResNet");
  // Whether such a stem strides or pools is in its code alone.
  if (stem[0] != 7)
    refuse_variant(model.path, fmt::format("a PyTorch ResNet with a {}x{} stem", stem[0], stem[1]));
  if (!model.shapes.contains(weights.naming.stem_norm + std::string(".running_mean"))) {
    refuse_variant(model.path, "a ResNet with group norm, or with its batch norm folded away,");
  }
  if (weights.weight(weights.naming.classifier, 2).empty()) {
    refuse_variant(model.path,
                   fmt::format("a ResNet without the classifier '{}.weight'", weights.naming.classifier));
  }
}

/// A guess from a few shapes. `to_checkpoint` then holds every tensor against it.
Architecture torch_architecture(const TorchWeights& weights, const TorchConfig& config) {
  Architecture architecture = {
      .bottleneck = !weights.kernel(0, 0, 2).empty(),
      .filters = clamped_size(weights.weight(weights.naming.stem_conv, 4)[3]),
      .classes = clamped_size(weights.weight(weights.naming.classifier, 2)[1]),
      .version = config.strides_on_first_conv ? Architecture::Version::Paper : Architecture::Version::V1_5,
      .projection = Architecture::Projection::WhenResized,
      .pool_padding = Architecture::PoolPadding::Symmetric,
      .kernel_init = Architecture::KernelInit::He};
  for (int stage = 0; !weights.kernel(stage, 0, 0).empty(); ++stage) {
    int blocks = 1;
    while (!weights.kernel(stage, blocks, 0).empty()) ++blocks;
    architecture.blocks.push_back(blocks);
  }
  if (config.depth && config.depth != architecture.depth()) {
    fail("{}: has depth {}, but its config.json says {}; use the config that came with these weights",
         weights.model.path, architecture.depth(), *config.depth);
  }
  return architecture;
}

}  // namespace

Checkpoint import_torch(const std::string& source, TensorMap tensors, const TorchConfig& config) {
  tensors = unwrapped(std::move(tensors));
  ForeignModel model = {
      .path = source,
      .preprocessing = config.preprocessing.value_or(timm_preprocessing(224, 0.875, Filter::Bilinear)),
      .classes = config.classes};
  for (const auto& [name, tensor] : tensors) model.shapes[name] = our_axis_order(tensor.shape());
  const bool transformers = tensors.contains(kTransformersNaming.stem_conv + std::string(".weight"));
  const TorchWeights weights = {model, transformers ? kTransformersNaming : kTorchvisionNaming};
  refuse_known_variants(weights);
  model.architecture = torch_architecture(weights, config);

  const std::map<std::string, std::string> modules = torch_modules(weights.naming, model.architecture);
  model.name_for = [&](const Variable& variable) {
    return modules.at(variable.name.substr(0, variable.name.rfind('/'))) + torch_suffix(variable);
  };
  model.read = [&](const std::string& name) { return in_our_axis_order(tensors.extract(name).mapped()); };
  Checkpoint checkpoint = to_checkpoint(model);
  if (!config.preprocessing) {
    notice(
        "{}: no config beside it gives the preprocessing; using torchvision's (short side 256, centre 224)",
        source);
  }
  return checkpoint;
}

}  // namespace resnet
