#include "serve/grpc/open_inference_calls.h"

#include "io/text.h"
#include "open_inference.pb.h"
#include "serve/grpc/messages.h"
#include "serve/open_inference.h"
#include "serve/refusal.h"

namespace resnet::serve {
namespace {

std::string verdict(bool holds) {
  oip::Verdict response;
  response.set_holds(holds);
  return response.SerializeAsString();
}

ModelSpec spec_of(const std::string& name, const std::string& version) {
  const std::optional<int64_t> number = parse_integer(version);
  if (!version.empty() && !number)
    refuse(Code::NotFound, "a version is a whole number, not '{:.100}'", version);
  return {name, number};
}

void describe(const TensorMetadata& tensor, oip::Tensor& message) {
  message.set_name(tensor.name);
  message.set_datatype(tensor.datatype);
  message.mutable_shape()->Add(tensor.shape.begin(), tensor.shape.end());
}

InferTensor tensor_of(const oip::ModelInferRequest& request, const Limits& limits) {
  if (request.inputs_size() != 1 || request.raw_input_contents_size() > 1)
    refuse(Code::InvalidArgument, "the request must have one input, and raw contents for no other");
  const oip::Tensor& input = request.inputs(0);
  InferTensor tensor = {input.name(), input.datatype(), {input.shape().begin(), input.shape().end()}};
  if (request.raw_input_contents_size() == 1) tensor.raw = request.raw_input_contents(0);
  const oip::Contents& contents = input.contents();
  require_room_as_floats(contents.uint_contents_size(), limits);
  tensor.numbers.assign(contents.fp32_contents().begin(), contents.fp32_contents().end());
  tensor.numbers.insert(tensor.numbers.end(), contents.uint_contents().begin(),
                        contents.uint_contents().end());
  tensor.texts.assign(contents.bytes_contents().begin(), contents.bytes_contents().end());
  return tensor;
}

std::pair<ModelSpec, InferRequest> take_request(std::string& bytes, const Limits& limits) {
  const auto message = take_message<oip::ModelInferRequest>(bytes, limits);
  InferRequest request = {message->id(), input_of(tensor_of(*message, limits), limits)};
  if (static_cast<size_t>(message->outputs_size()) > kMostAskedOutputs)
    refuse(Code::InvalidArgument, "the request asks for more outputs than a model has");
  for (const auto& output : message->outputs()) {
    for (const auto& parameter : output.parameters()) require_plain_output(parameter.key());
    request.outputs.push_back({output.name()});
  }
  return {spec_of(message->model_name(), message->model_version()), std::move(request)};
}

ModelSpec take_model_name(std::string& bytes, const Service& service) {
  const auto message = take_message<oip::ModelName>(bytes, service.options().limits);
  return spec_of(message->name(), message->version());
}

}  // namespace

// NOLINTBEGIN(performance-unnecessary-value-param): all calls have one signature
std::string call_server_live(Service& /*service*/, std::string /*request*/, const Allowance& /*allowance*/) {
  return verdict(true);
}

std::string call_server_ready(Service& service, std::string /*request*/, const Allowance& /*allowance*/) {
  return verdict(service.has_models());
}

std::string call_server_metadata(Service& service, std::string /*request*/, const Allowance& /*allowance*/) {
  oip::ServerMetadataResponse response;
  response.set_name(kServerName);
  response.set_version(service.options().release);
  response.add_extensions(kBinaryExtension);
  return response.SerializeAsString();
}
// NOLINTEND(performance-unnecessary-value-param)

std::string call_model_ready(Service& service, std::string request, const Allowance& /*allowance*/) {
  const ModelSpec spec = take_model_name(request, service);
  try {
    return verdict(service.find(spec) != nullptr);
  } catch (const Refusal&) {
    return verdict(false);
  }
}

std::string call_model_metadata(Service& service, std::string request, const Allowance& /*allowance*/) {
  const ModelMetadata model = describe_model(service, take_model_name(request, service));
  oip::ModelMetadataResponse response;
  response.set_name(model.name);
  response.set_platform(kServerName);
  for (const std::string& version : model.versions) response.add_versions(version);
  for (const TensorMetadata& input : model.inputs) describe(input, *response.add_inputs());
  for (const TensorMetadata& output : model.outputs) describe(output, *response.add_outputs());
  return response.SerializeAsString();
}

std::string call_model_infer(Service& service, std::string request, const Allowance& allowance) {
  auto [spec, asked] = take_request(request, service.options().limits);
  const Inference inference = infer(service, spec, std::move(asked), allowance);
  oip::ModelInferResponse response;
  response.set_model_name(inference.model_name);
  response.set_model_version(std::to_string(inference.predictions.servable->version()));
  response.set_id(inference.id);
  for (const InferOutput& output : inference.outputs) {
    describe(output, *response.add_outputs());
    response.add_raw_output_contents(raw_contents(inference.predictions, output.source, allowance.memory));
  }
  return serialized(response, allowance.memory);
}

}  // namespace resnet::serve
