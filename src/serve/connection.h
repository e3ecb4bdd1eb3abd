#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <span>
#include <string>

#include "serve/deadline.h"
#include "serve/options.h"

struct ssl_st;
struct ssl_ctx_st;

namespace resnet::serve {

/// The client went away or broke TLS, or, if `timed_out`, took too long.
struct Disconnected {
  bool timed_out = false;
};

/// One client's socket, plain or under TLS. Its calls block until their deadline, and throw Disconnected.
class Connection {
 public:
  /// Takes over `socket`. `tls` may be null.
  Connection(int socket, ssl_ctx_st* tls);
  ~Connection();
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  /// Waits for the client to begin a request. False if the time passes, or `dismiss` comes, first.
  bool await_request(Deadline deadline);
  /// Ends that wait, now or next time, unless a request has already arrived. Safe from any thread.
  void dismiss() { dismissed_ = true; }
  /// The same, for one that is idle, and without delay.
  void evict();
  bool dismissed() const { return dismissed_; }
  /// Whether bytes have arrived that nobody has read. Safe from any thread.
  bool has_unread() const;

  /// At least one byte.
  size_t read_some(std::span<char> buffer, Deadline deadline);
  void write(std::string_view bytes, Deadline deadline);
  /// Discards what the client is still sending, since closing on unread bytes would destroy our reply.
  void linger();
  /// Tells the client that nothing follows.
  void hang_up();

 private:
  bool ready(short events, Deadline deadline) const;
  void await_retry(int result, short plain_events, Deadline deadline) const;

  int socket_;
  ssl_st* tls_ = nullptr;
  std::atomic<bool> dismissed_ = false;
};

/// A listening socket.
class Listener {
 public:
  /// Throws Error if the address cannot be bound. `flag` is the one that gave the port.
  Listener(const Options& options, int port, std::string_view flag);
  ~Listener();
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;

  /// A client's socket, which does not block and which the caller must close. Nothing if nobody connects
  /// within `patience`.
  std::optional<int> accept(std::chrono::milliseconds patience) const;
  int socket() const { return socket_; }
  int port() const;

 private:
  int socket_ = -1;
};

/// Throws Error unless the options' certificate and key can be read and belong together.
std::shared_ptr<ssl_ctx_st> load_tls(const Options& options);

}  // namespace resnet::serve
