#pragma once

#include <optional>
#include <string>
#include <vector>

#include "serve/budget.h"

namespace resnet::serve {

/// By which the Open Inference Protocol says where a body's JSON ends, and its tensors begin.
inline constexpr const char* kJsonLengthHeader = "Inference-Header-Content-Length";

struct HttpRequest {
  std::string method, target, authorization, content_type, host, origin, json_length, body;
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
  /// A refusal from the headers alone, before any of the body is read. Neither this nor `reject` may wait.
  virtual std::optional<HttpResponse> screen(const HttpRequest& request) = 0;
  /// `memory` holds the request's body. A large reply is added to it, and counts until the client has taken
  /// it.
  virtual HttpResponse answer(HttpRequest request, Budget::Share& memory) = 0;
  /// For a request that is malformed or passes a limit.
  virtual HttpResponse reject(int status, std::string_view cause) = 0;
};

}  // namespace resnet::serve
