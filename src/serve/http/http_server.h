#pragma once

#include <list>
#include <thread>

#include "serve/http/http.h"

namespace resnet::serve {

/// Accepts connections, and gives each a thread.
class HttpServer {
 public:
  /// Listens at once, and holds at most `descriptors` connections. Throws Error. The references must outlive
  /// the object.
  HttpServer(const Options& options, HttpHandler& handler, int64_t descriptors,
             std::string_view port_flag = "rest_api_port");
  /// Stops listening, answers the requests that have begun, and closes every connection.
  ~HttpServer();
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;

  /// The one that the system chose, if the options have 0.
  int port() const { return port_; }

 private:
  struct Client {
    std::unique_ptr<Connection> connection;
    std::atomic<Deadline> idle_since = Deadline::max();  ///< which it is while busy
    std::atomic<bool> done = false;
    std::thread thread;
  };
  void accept_until_stopped();
  bool accept_one(std::chrono::milliseconds patience);
  bool make_room();
  void converse(Client& client, bool admitted);
  void reap();

  const Limits& limits_;
  HttpHandler& handler_;
  /// Room for connections beyond the limit, which are being turned away or dismissed.
  const int64_t most_leaving_;
  const int64_t most_staying_;
  Budget buffered_;
  std::shared_ptr<ssl_ctx_st> tls_;
  std::unique_ptr<Listener> listener_;
  int port_;
  std::list<Client> clients_;
  std::atomic<bool> stopping_ = false;
  std::thread acceptor_;
};

}  // namespace resnet::serve
