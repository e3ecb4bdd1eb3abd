#pragma once

#include <list>
#include <thread>

#include "serve/http.h"

namespace resnet::serve {

/// Accepts connections, and gives each a thread.
class HttpServer {
 public:
  /// Listens at once. Throws Error. The references must outlive the object.
  HttpServer(const Options& options, HttpHandler& handler);
  /// Stops listening, answers the requests that have begun, and closes every connection.
  ~HttpServer();
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;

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
  Budget buffered_;
  std::unique_ptr<Listener> listener_;
  std::list<Client> clients_;
  std::atomic<bool> stopping_ = false;
  std::thread acceptor_;
};

}  // namespace resnet::serve
