#include "serve/grpc_server.h"

#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_builder.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/function_ref.h"
#include "io/file.h"
#include "io/text.h"
#include "serve/connection.h"
#include "serve/refusal.h"
#include "serving.grpc.pb.h"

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

PredictInput input_of(const wire::PredictRequest& request) {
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
  } else if (tensor.dtype() != tf::kFloat || tensor.content().size() % sizeof(float) != 0) {
    refuse(Code::InvalidArgument, "the input must be DT_STRING, or whole values of DT_FLOAT");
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
  switch (output.kind) {
    case OutputKind::Classes:
      return output.dtype == tf::kInt64 ? tensor.add_int64s(image.answer.at(0))
                                        : tensor.add_ints(image.answer.at(0));
    case OutputKind::Labels: return tensor.add_strings(names[image.answer.at(0)]);
    case OutputKind::Probabilities:
      return tensor.mutable_floats()->Add(image.probabilities.begin(), image.probabilities.end());
    case OutputKind::Unknown: return tensor.add_bools(image.unknown);
    case OutputKind::Present:
      for (int32_t index = 0; index < std::ssize(names); ++index) tensor.add_bools(image.has(index));
      return;
    case OutputKind::PresentLabels:
      for (int32_t index = 0; index < std::ssize(names); ++index)
        tensor.add_strings(image.has(index) ? names[index] : "");
      return;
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

class Calls : public wire::PredictionService::Service, public wire::ModelService::Service {
 public:
  explicit Calls(serve::Service& service) : service_(service) {}

  grpc::Status Predict(grpc::ServerContext* context, const wire::PredictRequest* request,
                       wire::PredictResponse* response) override {
    return answer(*context, [&] {
      const Predictions predictions = service_.predict(spec_of(request->model_spec()), input_of(*request));
      fill_outputs(predictions, *request, *response);
      describe(service_.options().model_name, *predictions.servable, *response->mutable_model_spec());
      response->mutable_model_spec()->set_signature_name(predictions.signature->name);
    });
  }

  grpc::Status GetModelMetadata(grpc::ServerContext* context, const wire::GetModelMetadataRequest* request,
                                wire::GetModelMetadataResponse* response) override {
    return answer(*context, [&] {
      const auto& fields = request->metadata_field();
      if (fields.empty() || std::count(fields.begin(), fields.end(), "signature_def") != fields.size())
        refuse(Code::InvalidArgument, "metadata_field must be signature_def");
      const std::shared_ptr<const Servable> servable = service_.find(spec_of(request->model_spec()));
      describe(service_.options().model_name, *servable, *response->mutable_model_spec());
      auto& entry = *response->add_metadata();
      entry.set_key("signature_def");
      entry.mutable_value()->set_type_url("type.googleapis.com/tensorflow.serving.SignatureDefMap");
      for (const Signature& signature : servable->signatures())
        describe_signature(signature, *entry.mutable_value()->mutable_value()->add_signatures());
    });
  }

  grpc::Status GetModelStatus(grpc::ServerContext* context, const wire::GetModelStatusRequest* request,
                              wire::GetModelStatusResponse* response) override {
    return answer(*context, [&] {
      for (const VersionStatus& status : service_.status(spec_of(request->model_spec()))) {
        auto& version = *response->add_versions();
        version.set_version(status.version);
        version.set_state(static_cast<int>(status.state));
        version.mutable_status()->set_error_code(status.error.empty() ? grpc::OK : grpc::UNKNOWN);
        version.mutable_status()->set_error_message(to_utf8(status.error));
      }
    });
  }

 private:
  grpc::Status answer(const grpc::ServerContext& context, FunctionRef<void()> work) {
    grpc::Status status;
    try {
      const auto header = context.client_metadata().find("authorization");
      service_.authorize(header == context.client_metadata().end()
                             ? ""
                             : std::string_view(header->second.data(), header->second.size()));
      work();
    } catch (const Refusal& refusal) {
      status = {static_cast<grpc::StatusCode>(refusal.code()), to_utf8(refusal.what())};
    } catch (const std::exception& error) {
      status = {grpc::INTERNAL, to_utf8(error.what())};
    }
    service_.telemetry().count_request("grpc", status.error_code());
    return status;
  }

  serve::Service& service_;
};

std::shared_ptr<grpc::ServerCredentials> credentials(const Options& options) {
  if (options.tls_key_file.empty()) return grpc::InsecureServerCredentials();
  load_tls(options);  // for its messages
  grpc::SslServerCredentialsOptions tls;
  tls.pem_key_cert_pairs.push_back(
      {read_file(options.tls_key_file), read_file(options.tls_certificate_file)});
  return grpc::SslServerCredentials(tls);
}

void apply_limits(const Limits& limits, grpc::ServerBuilder& builder) {
  const auto milliseconds = [](double seconds) {
    return static_cast<int>(std::min<double>(1000 * seconds, INT32_MAX));
  };
  builder.SetMaxReceiveMessageSize(static_cast<int>(std::min<int64_t>(limits.max_body_bytes, INT32_MAX)));
  builder.SetResourceQuota(grpc::ResourceQuota()
                               .Resize(std::max(limits.max_buffered_bytes, 4 * limits.max_body_bytes))
                               .SetMaxThreads(limits.max_connections + 8));
  builder.AddChannelArgument(GRPC_ARG_MAX_METADATA_SIZE, limits.max_header_bytes);
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, milliseconds(limits.request_timeout));
  builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, milliseconds(limits.idle_timeout));
  // Else a second server would silently take half the calls.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
}

class GrpcServer {
 public:
  explicit GrpcServer(Service& service) : options_(service.options()), calls_(service) {
    grpc::ServerBuilder builder;
    apply_limits(options_.limits, builder);
    builder.AddListeningPort(options_.address(options_.port), credentials(options_));
    builder.RegisterService(static_cast<wire::PredictionService::Service*>(&calls_));
    builder.RegisterService(static_cast<wire::ModelService::Service*>(&calls_));
    server_ = builder.BuildAndStart();
    if (!server_)
      fail("cannot listen on {} for gRPC; choose another --port or --host", options_.address(options_.port));
  }
  ~GrpcServer() {
    const std::chrono::milliseconds patience(std::llround(1000 * options_.limits.request_timeout));
    server_->Shutdown(std::chrono::system_clock::now() + patience);
  }
  GrpcServer(const GrpcServer&) = delete;
  GrpcServer& operator=(const GrpcServer&) = delete;

 private:
  const Options& options_;
  Calls calls_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

std::shared_ptr<void> start_grpc_server(Service& service) { return std::make_shared<GrpcServer>(service); }

}  // namespace resnet::serve
