#include "models/resnet/tensorflow_import.h"

#include <algorithm>

#include "core/dtype.h"
#include "core/error.h"
#include "core/notice.h"
#include "formats/tensor_bundle.h"
#include "models/import/foreign_model.h"
#include "models/resnet/family.h"
#include "models/resnet/network.h"

namespace resnet {
namespace {

constexpr const char* kOfficialScope = "resnet_model/";
// The programs ask for 1e-5, which TensorFlow's fused batch norm raises to this.
constexpr double kFusedEpsilon = 1.001e-5;
constexpr int kOfficialImageNetClasses = 1001;

/// Without counters, loss scales, and optimiser slots, which are named below their variable.
std::map<std::string, Shape> model_variables(const TensorBundle& bundle) {
  std::map<std::string, Shape> shapes;
  for (const auto& [name, entry] : bundle.entries()) {
    const size_t slash = name.rfind('/');
    const bool slot = slash != std::string::npos && bundle.entries().contains(name.substr(0, slash));
    if (!slot && !entry.shape.empty()) shapes[name] = entry.shape;
  }
  return shapes;
}

std::string tensorflow_layer(const std::string& type, int index) {
  return index == 0 ? type : fmt::format("{}_{}", type, index);
}

/// The shapes of `variable` in all layers of a type, in order.
std::vector<Shape> layer_shapes(const ForeignModel& model, const std::string& type, const char* variable) {
  std::vector<Shape> shapes;
  while (true) {
    const auto found = model.shapes.find(tensorflow_layer(type, static_cast<int>(shapes.size())) + variable);
    if (found == model.shapes.end()) return shapes;
    shapes.push_back(found->second);
  }
}

/// A guess from a few shapes. `to_checkpoint` then holds every variable against it.
ResNetArchitecture tensorflow_architecture(const ForeignModel& model, const std::string& scope) {
  const std::vector<Shape> kernels = layer_shapes(model, scope + "conv2d", "/kernel");
  const std::vector<Shape> dense = layer_shapes(model, scope + "dense", "/kernel");
  const auto is_kernel = [](const Shape& shape) { return shape.size() == 4; };
  if (kernels.size() < 4 || !std::ranges::all_of(kernels, is_kernel) || dense.empty() ||
      dense[0].size() != 2) {
    refuse_variant(model.path,
                   "a TensorFlow model other than the official and TPU ResNets (whose variables are "
                   "conv2d/kernel, conv2d_1/kernel and so on up to dense/kernel)");
  }
  const bool v1 = layer_shapes(model, scope + "batch_normalization", "/gamma").size() == kernels.size();
  ResNetArchitecture architecture = {
      .bottleneck = kernels[2][0] == 1,  // after the stem and the first projection
      .filters = clamped_size(kernels[0][3]),
      .classes = clamped_size(dense[0][1]),
      .version = v1 ? ResNetArchitecture::Version::V1_5 : ResNetArchitecture::Version::V2,
      .stem = kernels[0][0] == 7 ? ResNetArchitecture::Stem::Large : ResNetArchitecture::Stem::Small,
      .epsilon = kFusedEpsilon};
  const int stages = architecture.stem == ResNetArchitecture::Stem::Large ? 4 : 3;
  for (int stage = 0; stage < stages; ++stage) {
    const auto spatial = std::count_if(kernels.begin() + 1, kernels.end(), [&](const Shape& kernel) {
      return kernel[0] == 3 && kernel[3] == kernels[0][3] << stage;
    });
    architecture.blocks.push_back(
        std::max(1, static_cast<int>(architecture.bottleneck ? spatial : spatial / 2)));
  }
  return architecture;
}

/// The TPU program has no scope, no V2, and no unused class 0.
std::pair<const char*, Preprocessing> tensorflow_program(const ResNetArchitecture& architecture,
                                                         bool scoped) {
  if (architecture.stages() == 3) return {"official CIFAR-10", cifar10_preprocessing()};
  if (scoped || architecture.version == ResNetArchitecture::Version::V2 ||
      architecture.classes == kOfficialImageNetClasses) {
    return {"official ImageNet", official_preprocessing()};
  }
  return {"TPU", tpu_preprocessing()};
}

}  // namespace

std::string TensorFlowNames::operator()(const Variable& variable) {
  const size_t slash = variable.name.rfind('/');
  const std::string scope = variable.name.substr(0, slash);
  std::string& layer = names_by_scope_[scope];
  if (layer.empty()) {
    const char* type = variable.role == Role::Kernel ? "conv2d" : "batch_normalization";
    if (scope == kClassifierScope) type = "dense";
    layer = tensorflow_layer(type, layers_by_type_[type]++);
  }
  return layer + variable.name.substr(slash);
}

Checkpoint import_tensorflow(const std::string& bundle_prefix) {
  const TensorBundle bundle(bundle_prefix);
  if (bundle.entries().contains("_CHECKPOINTABLE_OBJECT_GRAPH")) {
    refuse_variant(bundle_prefix, "reading an object-based checkpoint of Keras or TensorFlow 2");
  }
  ForeignModel model = {{bundle_prefix, model_variables(bundle)}};
  const std::string scope =
      model.shapes.contains(kOfficialScope + std::string("conv2d/kernel")) ? kOfficialScope : "";
  const ResNetArchitecture architecture = tensorflow_architecture(model, scope);
  const auto [program, preprocessing] = tensorflow_program(architecture, !scope.empty());
  model.preprocessing = preprocessing;
  model.read = [&](const std::string& name) { return bundle.read(name); };
  TensorFlowNames names;
  model.map = {as_architecture(architecture), architecture.classes,
               [&](const Variable& variable) { return std::vector{scope + names(variable)}; }};
  if (bundle.entries().contains("global_step")) {
    const Tensor step = converted(bundle.read("global_step"), DType::I64);
    if (step.size() == 1) model.step = std::max<int64_t>(0, step.values<int64_t>()[0]);
  }

  Checkpoint checkpoint = to_checkpoint(model);
  notice("{}: taken for {} of TensorFlow's {} program, with its preprocessing", bundle_prefix,
         describe(architecture), program);
  return checkpoint;
}

}  // namespace resnet
