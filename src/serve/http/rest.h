#pragma once

#include "serve/http/http.h"
#include "serve/service.h"

namespace resnet::serve {

/// The REST routes of TensorFlow Serving and of the Open Inference Protocol, and ours: the page, heat maps,
/// health and metrics.
class RestApi : public HttpHandler {
 public:
  explicit RestApi(Service& service) : service_(service) {}

  std::optional<HttpResponse> screen(const HttpRequest& request) override;
  HttpResponse answer(HttpRequest request, Budget::Share& memory) override;
  HttpResponse reject(int status, std::string_view cause) override;

 private:
  bool is_health_check(const HttpRequest& request) const;
  bool is_preflight(const HttpRequest& request) const;
  /// Counts the response, and adds the headers that all have.
  HttpResponse finished(HttpResponse response);
  HttpResponse route(HttpRequest request, const Allowance& allowance);
  HttpResponse route_open_inference(HttpRequest request, const Allowance& allowance);
  HttpResponse predict(const ModelSpec& spec, HttpRequest request, const Allowance& allowance);
  HttpResponse explain(const ModelSpec& spec, HttpRequest request, const Allowance& allowance);

  Service& service_;
};

/// "/v1/models/NAME:predict", in characters that are safe in a page and in a shell.
std::string predict_path(const std::string& model_name);

}  // namespace resnet::serve
