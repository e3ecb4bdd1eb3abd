#pragma once

#include <optional>
#include <string>
#include <vector>

#include "serve/budget.h"
#include "serve/connection.h"

/// HTTP/1.1 on one connection.
namespace resnet::serve {

struct HttpRequest {
  std::string method, target, authorization, content_type, host, origin, body;
};

struct HttpResponse {
  int status = 200;
  std::string body;
  std::string content_type = "application/json";
  std::vector<std::string> headers;  ///< whole lines, and never from a request
};

/// Called from many threads. Nothing here throws.
class HttpHandler {
 public:
  virtual ~HttpHandler() = default;
  /// A refusal from the headers alone, before any of the body is read.
  virtual std::optional<HttpResponse> screen(const HttpRequest& request) = 0;
  virtual HttpResponse answer(HttpRequest request) = 0;
  /// For a request that is malformed or passes a limit.
  virtual HttpResponse reject(int status, std::string_view cause) = 0;
};

/// Reads requests and writes replies, within the limits.
class HttpSession {
 public:
  /// `buffered` is the bytes of bodies that all sessions may hold.
  HttpSession(Connection& connection, HttpHandler& handler, const Limits& limits, Budget& buffered)
      : connection_(connection), handler_(handler), limits_(limits), buffered_(buffered) {}

  /// False if the connection has been dismissed, or idle for too long.
  bool await_request();
  /// Returns whether another may follow.
  bool serve_request();
  /// A reply that ends the connection.
  void close_with(const HttpResponse& response);

 private:
  class Reader;
  void send(const HttpResponse& response, bool keep_alive, bool with_body = true);

  Connection& connection_;
  HttpHandler& handler_;
  const Limits& limits_;
  Budget& buffered_;
  std::string unread_;
};

}  // namespace resnet::serve
