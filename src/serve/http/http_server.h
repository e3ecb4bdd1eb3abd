#pragma once

#include <memory>

#include "serve/http/http.h"
#include "serve/options.h"

namespace resnet::serve {

/// HTTP/1.1. One thread sees to all the sockets, and workers answer the requests that have arrived whole.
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
  class Session;
  struct State;

  std::unique_ptr<State> state_;
  int port_ = 0;
};

}  // namespace resnet::serve
