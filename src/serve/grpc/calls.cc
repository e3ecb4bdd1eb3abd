#include "serve/grpc/calls.h"

#include <algorithm>
#include <cstring>

#include "io/text.h"
#include "serve/grpc/messages.h"
#include "serve/refusal.h"
#include "serving.pb.h"

namespace resnet::serve {
namespace {

namespace wire = tensorflow::serving;

ModelSpec spec_of(const wire::ModelSpec& spec) {
  return {spec.name(), spec.has_version() ? std::optional(spec.version().value()) : std::nullopt,
          spec.version_label()};
}

void describe(const std::string& name, const Servable& servable, wire::ModelSpec& spec) {
  spec.set_name(name);
  spec.mutable_version()->set_value(servable.version());
}

std::vector<float> numbers_of_bytes(const tf::Tensor& tensor, const Limits& limits) {
  const std::span bytes(reinterpret_cast<const uint8_t*>(tensor.content().data()), tensor.content().size());
  require_room_as_floats(std::max<int64_t>(std::ssize(bytes), tensor.ints_size()), limits);
  if (bytes.empty()) return {tensor.ints().begin(), tensor.ints().end()};
  return {bytes.begin(), bytes.end()};
}

PredictInput input_of(const wire::PredictRequest& request, const Limits& limits) {
  if (request.inputs_size() != 1)
    refuse(Code::InvalidArgument, "input size does not match signature: {}!=1", request.inputs_size());
  const tf::Tensor& tensor = request.inputs(0).value();
  PredictInput input = {request.model_spec().signature_name(), request.inputs(0).key()};
  constexpr int kMostAxes = 4;
  if (tensor.shape().axes_size() > kMostAxes)
    refuse(Code::InvalidArgument, "the input has more than {} axes", kMostAxes);
  for (const auto& axis : tensor.shape().axes()) input.shape.push_back(axis.size());
  if (tensor.dtype() == tf::kString) {
    if (tensor.strings_size() != (input.shape.empty() ? 1 : input.shape[0]))
      refuse(Code::InvalidArgument, "the input's {} strings do not fill its shape", tensor.strings_size());
    input.files.assign(tensor.strings().begin(), tensor.strings().end());
  } else if (tensor.dtype() == tf::kUint8) {
    input.numbers = numbers_of_bytes(tensor, limits);
  } else if (tensor.dtype() != tf::kFloat || tensor.content().size() % sizeof(float) != 0) {
    refuse(Code::InvalidArgument, "the input must be DT_STRING, DT_UINT8, or whole values of DT_FLOAT");
  } else if (tensor.content().empty()) {
    input.numbers.assign(tensor.floats().begin(), tensor.floats().end());
  } else {
    input.numbers.resize(tensor.content().size() / sizeof(float));
    std::memcpy(input.numbers.data(), tensor.content().data(), tensor.content().size());
  }
  return input;
}

void append_output(const ImagePrediction& image, const SignatureOutput& output,
                   const std::vector<std::string>& names, tf::Tensor& tensor) {
  if (output.dtype == tf::kString) {
    for (const std::string_view name : spelled(output.source, image.values, names))
      tensor.add_strings(std::string(name));
    return;
  }
  for (const double value : image.values.at(output.source.name)) {
    switch (output.dtype) {
      case tf::kBool: tensor.add_bools(value != 0); break;
      case tf::kInt32: tensor.add_ints(static_cast<int32_t>(value)); break;
      case tf::kInt64: tensor.add_int64s(static_cast<int64_t>(value)); break;
      default: tensor.add_floats(static_cast<float>(value));
    }
  }
}

void fill_output(const Predictions& predictions, const SignatureOutput& output, tf::Tensor& tensor) {
  Shape shape = output.shape.value_or(Shape{kBatch});
  shape[0] = std::ssize(predictions.images);
  tensor.set_dtype(output.dtype);
  tf::set_shape(*tensor.mutable_shape(), shape);
  const std::vector<std::string>& names = predictions.servable->model().classes;
  for (const ImagePrediction& image : predictions.images) append_output(image, output, names, tensor);
}

template <class List>
void move_to_content(List& list, tf::Tensor& tensor) {
  if (list.empty()) return;
  tensor.set_content(list.data(), list.size() * sizeof list[0]);
  list.Clear();
}

void pack(tf::Tensor& tensor) {
  move_to_content(*tensor.mutable_floats(), tensor);
  move_to_content(*tensor.mutable_ints(), tensor);
  move_to_content(*tensor.mutable_int64s(), tensor);
  move_to_content(*tensor.mutable_bools(), tensor);
}

void fill_outputs(const Predictions& predictions, const wire::PredictRequest& request,
                  wire::PredictResponse& response) {
  const auto& wanted = request.output_filter();
  for (const SignatureOutput& output : predictions.signature->outputs) {
    if (!wanted.empty() && std::find(wanted.begin(), wanted.end(), output.key) == wanted.end()) continue;
    wire::NamedTensor& entry = *response.add_outputs();
    entry.set_key(output.key);
    fill_output(predictions, output, *entry.mutable_value());
  }
  if (!wanted.empty() && response.outputs_size() != wanted.size())
    refuse(Code::InvalidArgument, "output_filter repeats a name, or has one that is not in the signature");
}

}  // namespace

std::string call_predict(Service& service, std::string request, const Allowance& allowance) {
  const auto asked = take_message<wire::PredictRequest>(request, service.options().limits);
  const ModelSpec spec = spec_of(asked->model_spec());
  const Predictions predictions =
      service.predict(spec, input_of(*asked, service.options().limits), allowance);
  wire::PredictResponse response;
  fill_outputs(predictions, *asked, response);
  if (service.options().grpc.packs_outputs) {
    for (wire::NamedTensor& output : *response.mutable_outputs()) pack(*output.mutable_value());
  }
  describe(spec.name, *predictions.servable, *response.mutable_model_spec());
  response.mutable_model_spec()->set_signature_name(predictions.signature->name);
  return serialized(response, allowance.memory);
}

std::string call_get_model_metadata(Service& service, std::string request, const Allowance& /*allowance*/) {
  const auto asked = take_message<wire::GetModelMetadataRequest>(request, service.options().limits);
  const auto& fields = asked->metadata_field();
  if (fields.empty() || std::count(fields.begin(), fields.end(), "signature_def") != fields.size())
    refuse(Code::InvalidArgument, "metadata_field must be signature_def");
  const std::shared_ptr<const Servable> servable = service.find(spec_of(asked->model_spec()));
  wire::GetModelMetadataResponse response;
  describe(asked->model_spec().name(), *servable, *response.mutable_model_spec());
  auto& entry = *response.add_metadata();
  entry.set_key("signature_def");
  entry.mutable_value()->set_type_url("type.googleapis.com/tensorflow.serving.SignatureDefMap");
  for (const Signature& signature : servable->signatures())
    describe_signature(signature, *entry.mutable_value()->mutable_value()->add_signatures());
  return response.SerializeAsString();
}

std::string call_get_model_status(Service& service, std::string request, const Allowance& /*allowance*/) {
  constexpr int kOk = 0, kUnknown = 2;
  const auto asked = take_message<wire::GetModelStatusRequest>(request, service.options().limits);
  wire::GetModelStatusResponse response;
  for (const VersionStatus& status : service.status(spec_of(asked->model_spec()))) {
    auto& version = *response.add_versions();
    version.set_version(status.version);
    version.set_state(static_cast<int>(status.state));
    version.mutable_status()->set_error_code(status.error.empty() ? kOk : kUnknown);
    version.mutable_status()->set_error_message(to_utf8(status.error));
  }
  return response.SerializeAsString();
}

}  // namespace resnet::serve
