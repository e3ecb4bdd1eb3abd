#pragma once

#include "serve/http/http.h"
#include "serve/service.h"

namespace resnet::serve {

/// TensorFlow Serving's REST routes, and ours: the page, health and metrics.
class RestApi : public HttpHandler {
 public:
  explicit RestApi(Service& service) : service_(service) {}

  std::optional<HttpResponse> screen(const HttpRequest& request) override;
  HttpResponse answer(HttpRequest request) override;
  HttpResponse reject(int status, std::string_view cause) override;

 private:
  bool is_health_check(const HttpRequest& request) const;
  bool is_preflight(const HttpRequest& request) const;
  /// Counts the response, and adds the headers that all have.
  HttpResponse finished(HttpResponse response);
  HttpResponse route(HttpRequest request);
  HttpResponse predict(const ModelSpec& spec, HttpRequest request);

  Service& service_;
};

/// "/v1/models/NAME:predict", in characters that are safe in a page and in a shell.
std::string predict_path(const std::string& model_name);

}  // namespace resnet::serve
