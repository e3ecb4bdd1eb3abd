#pragma once

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl/context.hpp>
#include <boost/asio/steady_timer.hpp>

#include "serve/workers.h"

namespace resnet::serve {

using Socket = asio::ip::tcp::socket;
using ErrorCode = boost::system::error_code;

/// A port, and the one thread that runs all that happens on its clients' sockets.
class Listener {
 public:
  /// All are called on that thread.
  struct Owner {
    std::function<bool()> has_room;  ///< while it has none, new clients wait in the system's queue
    std::function<void(Socket)> take;
    std::function<void()> on_closed = [] {};
  };

  /// Throws Error if the address cannot be bound. `flag` is the one that gave the port.
  Listener(const Options& options, int port, std::string_view flag);

  asio::io_context& events() { return events_; }
  asio::ip::tcp::acceptor& acceptor() { return acceptor_; }
  void start(Owner owner);
  /// Closes the port, and waits until nothing is pending on any socket. A started listener needs it.
  void stop();

 private:
  void await_clients();
  /// False if it must not be tried again at once.
  bool accept_waiting(int most);

  asio::io_context events_{1};
  asio::ip::tcp::acceptor acceptor_{events_};
  asio::steady_timer pause_{events_};
  Owner owner_;
  std::jthread thread_;
};

/// Throws Error unless the options' certificate and key can be read and belong together.
asio::ssl::context load_tls(const Options& options);

}  // namespace resnet::serve
