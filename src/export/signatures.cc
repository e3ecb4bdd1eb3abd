#include "export/signatures.h"

#include <algorithm>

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

using Outputs = std::vector<SignatureOutput>;

SignatureOutput port_of(const TaskOutput& output, int64_t classes) {
  static const std::map<TaskOutput::Type, tf::DataType> kTypes = {{TaskOutput::Type::Number, tf::kFloat},
                                                                  {TaskOutput::Type::Flag, tf::kBool},
                                                                  {TaskOutput::Type::Class, tf::kInt64},
                                                                  {TaskOutput::Type::Name, tf::kString}};
  const Shape shape = output.for_each_class ? Shape{kBatch, classes} : Shape{kBatch};
  return {{output.name, output.name, kTypes.at(output.type), shape}, output};
}

Outputs without_labels(Outputs outputs) {
  std::erase_if(outputs, [](const SignatureOutput& output) { return output.key == kLabelsOutput; });
  return outputs;
}

Outputs as_estimator_names(Outputs outputs) {
  for (SignatureOutput& output : outputs) {
    if (output.key == kLabelsOutput) output.key = "class";
    if (output.key != kClassesOutput) continue;
    output.key = output.node = kClassIdNode;
    output.dtype = tf::kInt32;
  }
  return outputs;
}

}  // namespace

void tf::set_shape(Shape& message, const resnet::Shape& shape) {
  static_assert(kBatch == -1, "which is TensorFlow's unknown size");
  for (const int64_t size : shape) message.add_axes()->set_size(size);
}

std::vector<Signature> signatures_of(const CheckpointInfo& model, bool predict_takes_bytes) {
  const auto [height, width, channels] = model.preprocessing.shape();
  const Shape images = {kBatch, height, width, channels};
  const SignatureInput files = {{"image_bytes", "image_bytes", tf::kString, Shape{kBatch}},
                                InputKind::ImageBytes};
  const SignatureInput one_or_more_files = {{"image_bytes", "any_image_bytes", tf::kString},
                                            InputKind::ImageBytes};
  const SignatureInput pixels = {{"images", "images", tf::kFloat, images}, InputKind::Pixels};
  const SignatureInput normalized = {{"input", "input", tf::kFloat, images}, InputKind::Normalized};
  const SignatureInput& predict_input = predict_takes_bytes ? files : normalized;

  Outputs outputs;
  for (const TaskOutput& output : outputs_of(model))
    outputs.push_back(port_of(output, std::ssize(model.classes)));
  if (std::ranges::count(outputs, kClassesOutput, &SignatureOutput::key) == 0)
    return {{kDefaultSignature, files, outputs},
            {"pixels", pixels, outputs},
            {"predict", predict_input, outputs}};
  return {{kDefaultSignature, files, outputs},
          {"pixels", pixels, outputs},
          // Those of TensorFlow's TPU program, its official one, and the custom TPU Estimator.
          {"classify", files, without_labels(outputs)},
          {"predict", predict_input, without_labels(outputs)},
          {"classes", one_or_more_files, as_estimator_names(outputs)}};
}

void describe_signature(const Signature& signature, tf::NamedSignature& message) {
  message.set_key(signature.name);
  auto& value = *message.mutable_value();
  describe_port(signature.input, *value.add_inputs());
  for (const SignatureOutput& output : signature.outputs) describe_port(output, *value.add_outputs());
  value.set_method_name(kPredictMethod);
}

}  // namespace resnet
