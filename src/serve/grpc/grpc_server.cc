#include "serve/grpc/grpc_server.h"

#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/impl/service_type.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/support/method_handler.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "core/context.h"
#include "io/file.h"
#include "io/inflate.h"
#include "io/text.h"
#include "serve/grpc/calls.h"
#include "serve/grpc/connections.h"
#include "serve/refusal.h"

namespace resnet::serve {
namespace {

using Call = std::string (*)(Service& service, std::string request, Deadline deadline);

constexpr std::pair<const char*, Call> kMethods[] = {
    {"/tensorflow.serving.PredictionService/Predict", call_predict},
    {"/tensorflow.serving.PredictionService/GetModelMetadata", call_get_model_metadata},
    {"/tensorflow.serving.ModelService/GetModelStatus", call_get_model_status}};

std::string_view authorization_of(const grpc::ServerContext& context) {
  const auto header = context.client_metadata().find("authorization");
  if (header == context.client_metadata().end()) return {};
  return {header->second.data(), header->second.size()};
}

Deadline deadline_of(const grpc::ServerContext& context) {
  if (context.deadline() == std::chrono::system_clock::time_point::max()) return kNoDeadline;
  return deadline_in(Seconds(context.deadline() - std::chrono::system_clock::now()).count());
}

std::string bytes_of(const grpc::ByteBuffer& buffer) {
  std::vector<grpc::Slice> slices;
  if (!buffer.Dump(&slices).ok()) refuse(Code::InvalidArgument, "the call has no request");
  std::string bytes;
  bytes.reserve(buffer.Length());
  for (const grpc::Slice& slice : slices)
    bytes.append(reinterpret_cast<const char*>(slice.begin()), slice.size());
  return bytes;
}

// The methods take bytes, since gRPC would inflate a message without a limit, and before we see the token.
class Methods : public grpc::Service {
 public:
  Methods(serve::Service& service, GrpcConnections& connections)
      : service_(service),
        limits_(service.options().limits),
        connections_(connections),
        inflated_(std::max(limits_.max_buffered_bytes, limits_.max_body_bytes)) {
    using Handler = grpc::internal::RpcMethodHandler<Methods, grpc::ByteBuffer, grpc::ByteBuffer>;
    for (const auto& [name, call] : kMethods) {
      const auto handle = [call = call, caller = current_context()](
                              Methods* self, grpc::ServerContext* context, const grpc::ByteBuffer* request,
                              grpc::ByteBuffer* response) {
        const ContextScope scope(caller);
        return self->answer(call, *context, *request, *response);
      };
      AddMethod(new grpc::internal::RpcServiceMethod(name, grpc::internal::RpcMethod::NORMAL_RPC,
                                                     new Handler(handle, this)));
    }
  }

 private:
  grpc::Status answer(Call call, grpc::ServerContext& context, const grpc::ByteBuffer& request,
                      grpc::ByteBuffer& response) {
    grpc::Status status;
    try {
      service_.authorize(authorization_of(context));
      const GrpcConnections::Call in_hand(connections_, context.peer());
      Budget::Share share(inflated_);
      const std::string reply = call(service_, inflated(bytes_of(request), share), deadline_of(context));
      const grpc::Slice slice(reply);
      response = grpc::ByteBuffer(&slice, 1);
    } catch (const Refusal& refusal) {
      status = {static_cast<grpc::StatusCode>(refusal.code()), to_utf8(refusal.what())};
    } catch (const std::exception& error) {
      status = {grpc::INTERNAL, to_utf8(error.what())};
    }
    service_.telemetry().count_request("grpc", status.error_code());
    return status;
  }

  // No request begins as gzip or zlib does: their first byte would be a field that it lacks.
  std::string inflated(std::string message, Budget::Share& share) const {
    if (!looks_compressed(message)) return message;
    const int64_t size = inflated_size(message, limits_.max_body_bytes);
    if (size > limits_.max_body_bytes)
      refuse(Code::ResourceExhausted, "the message passes the {} bytes of --max_body_bytes",
             limits_.max_body_bytes);
    if (!share.try_add(size))
      refuse(Code::ResourceExhausted,
             "the messages in hand have reached --max_buffered_bytes; try again soon");
    return inflate_bytes(message, size);
  }

  serve::Service& service_;
  const Limits& limits_;
  GrpcConnections& connections_;
  Budget inflated_;
};

std::shared_ptr<grpc::ServerCredentials> credentials(const Options& options) {
  std::optional<GrpcTls> tls = options.grpc.tls;
  if (!tls && options.tls_key_file.empty()) return grpc::InsecureServerCredentials();
  if (!tls) {
    load_tls(options);  // for its messages
    tls = {read_file(options.tls_key_file), read_file(options.tls_certificate_file)};
  }
  grpc::SslServerCredentialsOptions ssl(tls->verifies_clients
                                            ? GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY
                                            : GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE);
  ssl.pem_root_certs = tls->client_authority;
  ssl.pem_key_cert_pairs.push_back({tls->key, tls->certificate});
  return grpc::SslServerCredentials(ssl);
}

void apply_limits(const Options& options, grpc::ServerBuilder& builder) {
  const Limits& limits = options.limits;
  const auto milliseconds = [](double seconds) {
    return std::to_string(static_cast<int>(std::min<double>(1000 * seconds, INT32_MAX)));
  };
  builder.SetResourceQuota(grpc::ResourceQuota()
                               .Resize(std::max(limits.max_buffered_bytes, 4 * limits.max_body_bytes))
                               .SetMaxThreads(limits.max_connections + 8));
  std::map<std::string, std::string> arguments = options.grpc.channel_arguments;
  arguments.insert({{GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, std::to_string(limits.max_body_bytes)},
                    {GRPC_ARG_MAX_METADATA_SIZE, std::to_string(limits.max_header_bytes)},
                    {GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, milliseconds(limits.request_timeout)},
                    {GRPC_ARG_MAX_CONNECTION_IDLE_MS, milliseconds(limits.idle_timeout)}});
  arguments[GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION] = "0";
  for (const auto& [name, text] : arguments) {
    if (const std::optional<int64_t> number = parse_integer(text)) {
      builder.AddChannelArgument(name, static_cast<int>(std::clamp<int64_t>(*number, INT32_MIN, INT32_MAX)));
    } else {
      builder.AddChannelArgument(name, text);
    }
  }
}

class GrpcServer {
 public:
  GrpcServer(Service& service, std::unique_ptr<Listener> listener, int64_t descriptors)
      : options_(service.options()),
        listener_(std::move(listener)),
        connections_(descriptors),
        methods_(service, connections_) {
    grpc::EnableDefaultHealthCheckService(options_.grpc.health_service);
    grpc::ServerBuilder builder;
    apply_limits(options_, builder);
    builder.RegisterService(&methods_);
    const std::string& socket_path = options_.grpc.socket_path;
    if (!socket_path.empty()) builder.AddListeningPort("unix:" + socket_path, credentials(options_));
    if (listener_) {
      handover_ = builder.experimental().AddExternalConnectionAcceptor(
          grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD, credentials(options_));
    }
    server_ = builder.BuildAndStart();
    if (!server_) fail("cannot start gRPC; check any --ssl_config_file and --grpc_socket_path");
    if (listener_) acceptor_ = std::jthread([this](const std::stop_token& stop) { accept_until(stop); });
  }
  ~GrpcServer() {
    acceptor_ = {};
    listener_.reset();
    const std::chrono::milliseconds patience(std::llround(1000 * options_.limits.request_timeout));
    server_->Shutdown(std::chrono::system_clock::now() + patience);
  }
  GrpcServer(const GrpcServer&) = delete;
  GrpcServer& operator=(const GrpcServer&) = delete;

 private:
  void accept_until(const std::stop_token& stop) {
    constexpr std::chrono::milliseconds kPatience(100);
    constexpr std::chrono::milliseconds kWaitForClosing(1);
    for (Deadline next_sweep; !stop.stop_requested();) {
      if (Clock::now() >= next_sweep) {
        connections_.forget_closed();
        next_sweep = Clock::now() + kPatience;
      }
      if (!connections_.can_accept()) {
        std::this_thread::sleep_for(kWaitForClosing);
        continue;
      }
      const std::optional<int> socket = listener_->accept(kPatience);
      if (!socket) continue;
      if (!connections_.admit(*socket)) {
        close(*socket);
        continue;
      }
      grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters connection;
      connection.listener_fd = listener_->socket();
      connection.fd = *socket;
      handover_->HandleNewConnection(&connection);
    }
  }

  const Options& options_;
  std::unique_ptr<Listener> listener_;
  GrpcConnections connections_;
  Methods methods_;
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> handover_;
  std::unique_ptr<grpc::Server> server_;
  std::jthread acceptor_;
};

}  // namespace

std::shared_ptr<void> start_grpc_server(Service& service, std::unique_ptr<Listener> listener,
                                        int64_t descriptors) {
  return std::make_shared<GrpcServer>(service, std::move(listener), descriptors);
}

}  // namespace resnet::serve
