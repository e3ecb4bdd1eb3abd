#include "serve/connection.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>
#include <thread>

#include "core/error.h"

namespace resnet::serve {
namespace {

using namespace std::chrono_literals;

void turn_on(int socket, int level, int option) {
  const int on = 1;
  setsockopt(socket, level, option, &on, sizeof on);
}

int listen_on(const Options& options, int port, std::string_view flag) {
  const std::string address = options.address(port);
  const addrinfo hints = {.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(options.host.c_str(), std::to_string(port).c_str(), &hints, &found))
    fail("cannot listen on {}: {}; check --host", address, gai_strerror(error));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  const int listener = socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  turn_on(listener, SOL_SOCKET, SO_REUSEADDR);
  if (bind(listener, found->ai_addr, found->ai_addrlen) == 0 && listen(listener, SOMAXCONN) == 0)
    return listener;
  const std::string cause = std::generic_category().message(errno);
  close(listener);
  fail("cannot listen on {}: {}; choose another --{} or --host", address, cause, flag);
}

}  // namespace

Connection::Connection(int socket, ssl_ctx_st* tls) : socket_(socket) {
  if (tls == nullptr) return;
  tls_ = SSL_new(tls);
  if (tls_ == nullptr || SSL_set_fd(tls_, socket) != 1) {
    SSL_free(tls_);
    close(socket);
    throw std::bad_alloc();
  }
  SSL_set_accept_state(tls_);
}

Connection::~Connection() {
  SSL_free(tls_);
  close(socket_);
}

bool Connection::has_unread() const {
  char byte = 0;
  return recv(socket_, &byte, 1, MSG_PEEK) > 0;
}

void Connection::evict() {
  dismiss();
  shutdown(socket_, SHUT_RD);
}

void Connection::hang_up() {
  if (tls_ != nullptr) SSL_shutdown(tls_);
  shutdown(socket_, SHUT_WR);
}

bool Connection::ready(short events, Deadline deadline) const {
  const int64_t left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
  pollfd watched = {socket_, events};
  return poll(&watched, 1, static_cast<int>(std::clamp<int64_t>(left, 0, INT32_MAX))) > 0;
}

bool Connection::await_request(Deadline deadline) {
  if (tls_ != nullptr && SSL_has_pending(tls_) == 1) return true;
  while (!dismissed_ && Clock::now() < deadline) {
    if (ready(POLLIN, std::min(deadline, Clock::now() + 250ms))) return true;
  }
  return ready(POLLIN, {});
}

void Connection::await_retry(int result, short plain_events, Deadline deadline) const {
  short events = plain_events;
  if (tls_ != nullptr) {
    const int error = SSL_get_error(tls_, result);
    if (error != SSL_ERROR_WANT_READ && error != SSL_ERROR_WANT_WRITE) throw Disconnected();
    events = error == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
  } else if (result == 0 || (errno != EAGAIN && errno != EINTR)) {
    throw Disconnected();
  }
  ready(events, deadline);
}

size_t Connection::read_some(std::span<char> buffer, Deadline deadline) {
  while (Clock::now() < deadline) {
    ERR_clear_error();
    const int size = static_cast<int>(buffer.size());
    const auto count = static_cast<int>(tls_ != nullptr ? SSL_read(tls_, buffer.data(), size)
                                                        : recv(socket_, buffer.data(), size, 0));
    if (count > 0) return count;
    await_retry(count, POLLIN, deadline);
  }
  throw Disconnected{.timed_out = true};
}

void Connection::write(std::string_view bytes, Deadline deadline) {
  while (!bytes.empty()) {
    if (Clock::now() >= deadline) throw Disconnected();
    ERR_clear_error();
    const int size = static_cast<int>(std::min<size_t>(bytes.size(), 1 << 20));
    const auto count = static_cast<int>(tls_ != nullptr ? SSL_write(tls_, bytes.data(), size)
                                                        : send(socket_, bytes.data(), size, MSG_NOSIGNAL));
    if (count > 0) {
      bytes.remove_prefix(count);
    } else {
      await_retry(count, POLLOUT, deadline);
    }
  }
}

void Connection::linger() {
  hang_up();
  const Deadline deadline = Clock::now() + 2s;
  char discarded[1 << 14];
  while (Clock::now() < deadline && ready(POLLIN, deadline) &&
         recv(socket_, discarded, sizeof discarded, 0) > 0) {
  }
}

std::shared_ptr<ssl_ctx_st> load_tls(const Options& options) {
  std::shared_ptr<SSL_CTX> tls(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  SSL_CTX_set_min_proto_version(tls.get(), TLS1_2_VERSION);
  SSL_CTX_set_default_passwd_cb(tls.get(), [](char*, int, int, void*) { return 0; });
  if (SSL_CTX_use_certificate_chain_file(tls.get(), options.tls_certificate_file.c_str()) != 1)
    fail("{}: cannot be read as a certificate; give a PEM file", options.tls_certificate_file);
  if (SSL_CTX_use_PrivateKey_file(tls.get(), options.tls_key_file.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(tls.get()) != 1)
    fail("{}: cannot be read as that certificate's key; give a PEM file with no passphrase",
         options.tls_key_file);
  return tls;
}

Listener::Listener(const Options& options, int port, std::string_view flag)
    : socket_(listen_on(options, port, flag)) {}

Listener::~Listener() { close(socket_); }

int Listener::port() const {
  sockaddr_in6 address = {};  // the port lies in the same place for both families
  socklen_t size = sizeof(address);
  getsockname(socket_, reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin6_port);
}

std::optional<int> Listener::accept(std::chrono::milliseconds patience) const {
  pollfd watched = {socket_, POLLIN};
  if (poll(&watched, 1, static_cast<int>(patience.count())) <= 0) return std::nullopt;
  const int client = accept4(socket_, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
  if (client >= 0) {
    turn_on(client, IPPROTO_TCP, TCP_NODELAY);
    return client;
  }
  if (errno != EAGAIN && errno != ECONNABORTED) std::this_thread::sleep_for(patience);  // out of descriptors
  return std::nullopt;
}

}  // namespace resnet::serve
