#include "serve/grpc/grpc_server.h"

#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_builder.h>
#include <netinet/tcp.h>
#include <sys/stat.h>

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/notice.h"
#include "io/file.h"
#include "io/text.h"
#include "serve/grpc/dispatcher.h"
#include "serve/listener.h"

namespace resnet::serve {
namespace {

// Out of descriptors, gRPC's own listener would stop for good. So ours hands it only so many, and knows by
// the inode whether each is still that connection's. gRPC closes those that pass its limit on idle time.
class HandedOver {
 public:
  void add(int socket) { inodes_[socket] = inode_of(socket); }
  bool has_fewer_than(int64_t limit) {
    if (std::ssize(inodes_) >= limit)
      std::erase_if(inodes_, [](const auto& entry) { return inode_of(entry.first) != entry.second; });
    return std::ssize(inodes_) < limit;
  }

 private:
  static ino_t inode_of(int descriptor) {
    struct stat status = {};
    fstat(descriptor, &status);
    return status.st_ino;
  }

  std::map<int, ino_t> inodes_;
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
  builder.SetResourceQuota(
      grpc::ResourceQuota().Resize(std::max(limits.max_buffered_bytes, 4 * limits.max_body_bytes)));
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
  GrpcServer(Service& service, int64_t descriptors) : options_(service.options()) {
    if (options_.port != 0) listener_.emplace(options_, options_.port, "port");
    grpc::EnableDefaultHealthCheckService(options_.grpc.health_service);
    grpc::ServerBuilder builder;
    apply_limits(options_, builder);
    builder.RegisterAsyncGenericService(&calls_);
    queue_ = builder.AddCompletionQueue();
    const std::string& socket_path = options_.grpc.socket_path;
    if (!socket_path.empty()) builder.AddListeningPort("unix:" + socket_path, credentials(options_));
    if (listener_) {
      handover_ = builder.experimental().AddExternalConnectionAcceptor(
          grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD, credentials(options_));
    }
    server_ = builder.BuildAndStart();
    if (!server_) fail("cannot start gRPC; check any --ssl_config_file and --grpc_socket_path");
    dispatcher_ = std::thread(in_current_context([&] { dispatch_calls(service, calls_, *queue_); }));
    if (listener_) listen(*listener_, descriptors);
  }
  ~GrpcServer() {
    if (listener_) listener_->stop();
    const std::chrono::milliseconds patience(std::llround(1000 * options_.limits.request_timeout));
    server_->Shutdown(std::chrono::system_clock::now() + patience);
    dispatcher_.join();
  }
  GrpcServer(const GrpcServer&) = delete;
  GrpcServer& operator=(const GrpcServer&) = delete;

 private:
  void listen(Listener& listener, int64_t descriptors) {
    // A client that says nothing stays with the system, and takes no descriptor.
    const int socket = listener.acceptor().native_handle();
    const int seconds = static_cast<int>(std::ceil(options_.limits.request_timeout));
    setsockopt(socket, IPPROTO_TCP, TCP_DEFER_ACCEPT, &seconds, sizeof seconds);
    const auto hand_over = [this, socket](Socket client) {
      client.native_non_blocking(true);
      handed_over_.add(client.native_handle());
      grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters connection;
      connection.listener_fd = socket;
      connection.fd = client.release();
      handover_->HandleNewConnection(&connection);
    };
    listener.start({[this, descriptors] { return handed_over_.has_fewer_than(descriptors); }, hand_over});
  }

  const Options& options_;
  std::optional<Listener> listener_;
  HandedOver handed_over_;
  grpc::AsyncGenericService calls_;
  std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> handover_;
  std::unique_ptr<grpc::Server> server_;
  std::thread dispatcher_;
};

}  // namespace

std::shared_ptr<void> start_grpc_server(Service& service, int64_t descriptors) {
  return std::make_shared<GrpcServer>(service, descriptors);
}

}  // namespace resnet::serve
