#pragma once

#include "serve/http.h"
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
  std::optional<HttpResponse> answer_anyone(const HttpRequest& request) const;
  HttpResponse route(HttpRequest request);
  HttpResponse predict(const ModelSpec& spec, HttpRequest request);

  Service& service_;
};

/// "/v1/models/NAME:predict", in characters that are safe in a page and in a shell.
std::string predict_path(const std::string& model_name);

}  // namespace resnet::serve
