#include "models/import/torch_import.h"

#include "core/dtype.h"
#include "core/error.h"
#include "core/notice.h"
#include "models/import/foreign_model.h"

namespace resnet {
namespace {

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

WeightMap map_weights(const ForeignWeights& weights, const TorchConfig& config) {
  for (const Family* family : all_families()) {
    if (config.family != nullptr && config.family != family) continue;
    if (std::optional<WeightMap> map = family->map_torch_weights(weights, config)) return *map;
  }
  refuse_variant(weights.path, fmt::format("a network that is no ResNet classifier of torchvision, timm or "
                                           "transformers (its first tensor is '{}')",
                                           weights.shapes.empty() ? "" : weights.shapes.begin()->first));
}

}  // namespace

Checkpoint import_torch(const std::string& source, TensorMap tensors, const TorchConfig& config) {
  tensors = unwrapped(std::move(tensors));
  ForeignModel model = {{source}};
  for (const auto& [name, tensor] : tensors) model.shapes[name] = our_axis_order(tensor.shape());
  model.preprocessing = config.preprocessing.value_or(timm_preprocessing(224, 0.875, Filter::Bilinear));
  model.classes = config.classes;
  model.map = map_weights(model, config);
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
