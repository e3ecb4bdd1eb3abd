#include "export/signatures.h"

#include "tasks/task.h"
#include "tensorflow.pb.h"

namespace resnet {
namespace {

void describe_port(const SignaturePort& port, tf::NamedSignature::Port& message) {
  message.set_key(port.key);
  auto& info = *message.mutable_value();
  info.set_name(port.node + ":0");
  info.set_dtype(port.dtype);
  if (port.shape) {
    tf::set_shape(*info.mutable_shape(), *port.shape);
  } else {
    info.mutable_shape()->set_unknown_rank(true);
  }
}

}  // namespace

void tf::set_shape(Shape& message, const resnet::Shape& shape) {
  static_assert(kBatch == -1, "which is TensorFlow's unknown size");
  for (const int64_t size : shape) message.add_axes()->set_size(size);
}

namespace {

std::vector<Signature> signatures_for_task(const CheckpointInfo& model, bool predict_takes_bytes) {
  const auto [height, width, channels] = model.preprocessing.shape();
  const Shape list = {kBatch};
  const Shape images = {kBatch, height, width, channels};
  const SignatureInput files = {{"image_bytes", "image_bytes", tf::kString, list}, InputKind::ImageBytes};
  const SignatureInput one_or_more_files = {{"image_bytes", "any_image_bytes", tf::kString},
                                            InputKind::ImageBytes};
  const SignatureInput pixels = {{"images", "images", tf::kFloat, images}, InputKind::Pixels};
  const SignatureInput normalized = {{"input", "input", tf::kFloat, images}, InputKind::Normalized};
  const SignatureOutput classes = {{"classes", "classes", tf::kInt64, list}, OutputKind::Classes};
  const SignatureOutput labels = {{"labels", "labels", tf::kString, list}, OutputKind::Labels};
  const Shape table = {kBatch, std::ssize(model.classes)};
  const SignatureOutput probabilities = {{"probabilities", "probabilities", tf::kFloat, table},
                                         OutputKind::Probabilities};
  if (task_named(model.task).takes_several_labels()) {
    const std::vector<SignatureOutput> outputs = {
        {{"present", "present", tf::kBool, table}, OutputKind::Present},
        {{"labels", "labels", tf::kString, table}, OutputKind::PresentLabels},
        probabilities};
    return {{kDefaultSignature, files, outputs},
            {"pixels", pixels, outputs},
            {"predict", predict_takes_bytes ? files : normalized, outputs}};
  }
  return {{kDefaultSignature, files, {classes, labels, probabilities}},
          {"pixels", pixels, {classes, labels, probabilities}},
          // Those of TensorFlow's TPU program, its official one, and the custom TPU Estimator.
          {"classify", files, {classes, probabilities}},
          {"predict", predict_takes_bytes ? files : normalized, {classes, probabilities}},
          {"classes",
           one_or_more_files,
           {{{"class", "labels", tf::kString, list}, OutputKind::Labels},
            {{"classid", "classid", tf::kInt32, list}, OutputKind::Classes},
            probabilities}}};
}

}  // namespace

std::vector<Signature> signatures_of(const CheckpointInfo& model, bool predict_takes_bytes) {
  std::vector<Signature> signatures = signatures_for_task(model, predict_takes_bytes);
  if (!model.calibration.unknown) return signatures;
  for (Signature& signature : signatures)
    signature.outputs.push_back({{"unknown", "unknown", tf::kBool, Shape{kBatch}}, OutputKind::Unknown});
  return signatures;
}

void describe_signature(const Signature& signature, tf::NamedSignature& message) {
  message.set_key(signature.name);
  auto& value = *message.mutable_value();
  describe_port(signature.input, *value.add_inputs());
  for (const SignatureOutput& output : signature.outputs) describe_port(output, *value.add_outputs());
  value.set_method_name(kPredictMethod);
}

}  // namespace resnet
