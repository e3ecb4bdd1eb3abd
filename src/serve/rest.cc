#include "serve/rest.h"

#include <algorithm>

#include "io/text.h"
#include "io/url.h"
#include "page_html.h"
#include "serve/predict_body.h"
#include "serve/refusal.h"
#include "serve/rest_replies.h"

namespace resnet::serve {
namespace {

int http_status(Code code) {
  switch (code) {
    case Code::InvalidArgument:
    case Code::FailedPrecondition: return 400;
    case Code::Unauthenticated: return 401;
    case Code::NotFound: return 404;
    case Code::ResourceExhausted: return 429;
    default: return 500;
  }
}

std::string_view path_of(const HttpRequest& request) {
  return std::string_view(request.target).substr(0, request.target.find('?'));
}

std::optional<int64_t> whole_number(std::string_view text) {
  return text.starts_with('-') ? std::nullopt : parse_integer(text);
}

// /v1/models/NAME, then perhaps a version or a label, then the rest.
struct ModelRoute {
  ModelSpec spec;
  std::string rest;  // in lower case
};

std::optional<ModelRoute> parse_model_route(std::string_view path) {
  const auto part_after = [&](std::string_view word) -> std::optional<std::string_view> {
    if (lower_ascii(path.substr(0, word.size())) != word) return std::nullopt;
    path.remove_prefix(word.size());
    const std::string_view part = path.substr(0, path.find_first_of("/:"));
    path.remove_prefix(part.size());
    return part;
  };
  ModelRoute route = {{url_unescaped(part_after("/v1/models/").value_or(""))}};
  if (const auto version = part_after("/versions/")) {
    route.spec.version = whole_number(*version);
    if (!route.spec.version) return std::nullopt;
  } else if (const auto label = part_after("/labels/")) {
    route.spec.label = url_unescaped(*label);
  }
  route.rest = lower_ascii(path);
  return route.spec.name.empty() ? std::nullopt : std::optional(route);
}

int top_k_of(const HttpRequest& request) {
  constexpr int kDefaultTopK = 5;
  constexpr std::string_view kKey = "top_k=";
  const std::string_view query = std::string_view(request.target).substr(path_of(request).size());
  const size_t at = query.find(kKey);
  if (at == std::string_view::npos) return kDefaultTopK;
  const std::string_view rest = query.substr(at + kKey.size());
  const int64_t count = whole_number(rest.substr(0, rest.find('&'))).value_or(0);
  if (count < 1) refuse(Code::InvalidArgument, "top_k must be a whole number from 1");
  return static_cast<int>(std::min<int64_t>(count, INT32_MAX));
}

HttpResponse page(const std::string& model_name) {
  constexpr std::string_view kMark = "PREDICT_PATH";
  std::string html = kPageHtml;
  html.replace(html.find(kMark), kMark.size(), predict_path(model_name));
  return {200,
          html,
          "text/html; charset=utf-8",
          {"Content-Security-Policy: default-src 'none'; script-src 'unsafe-inline'; style-src "
           "'unsafe-inline'; img-src blob: data:; connect-src 'self'; frame-ancestors 'none'"}};
}

}  // namespace

std::string predict_path(const std::string& model_name) {
  return "/v1/models/" + url_escaped(model_name) + ":predict";
}

std::optional<HttpResponse> RestApi::answer_anyone(const HttpRequest& request) const {
  const std::string_view path = path_of(request);
  if (request.method != "GET" && request.method != "HEAD") return std::nullopt;
  const Options& options = service_.options();
  if (path == "/healthz" || (path == options.health_route && !path.empty()))
    return HttpResponse{200, health_reply()};
  return path == "/" ? std::optional(page(options.model_name)) : std::nullopt;
}

std::optional<HttpResponse> RestApi::screen(const HttpRequest& request) {
  try {
    if (!answer_anyone(request)) service_.authorize(request.authorization);
    return std::nullopt;
  } catch (const Refusal& refusal) {
    return reject(http_status(refusal.code()), refusal.what());
  }
}

HttpResponse RestApi::answer(HttpRequest request) {
  try {
    HttpResponse response = route(std::move(request));
    service_.telemetry().count_request("rest", response.status);
    return response;
  } catch (const Refusal& refusal) {
    return reject(http_status(refusal.code()), refusal.what());
  } catch (const std::exception& error) {
    return reject(500, error.what());
  }
}

HttpResponse RestApi::reject(int status, std::string_view cause) {
  service_.telemetry().count_request("rest", status);
  HttpResponse response = {status, error_reply(cause)};
  if (status == 401) response.headers.emplace_back("WWW-Authenticate: Bearer");
  if (status == 429 || status == 503) response.headers.emplace_back("Retry-After: 1");
  return response;
}

HttpResponse RestApi::route(HttpRequest request) {
  if (std::optional<HttpResponse> open = answer_anyone(request)) return std::move(*open);
  const Options& options = service_.options();
  const std::string path(path_of(request));
  const bool get = request.method == "GET";
  const bool post = request.method == "POST";
  if (get && (path == "/metrics" || path == "/monitoring/prometheus/metrics"))
    return {200, service_.metrics(), "text/plain; version=0.0.4"};
  if (post && path == options.predict_route && !path.empty())
    return predict({options.model_name}, std::move(request));
  if (const std::optional<ModelRoute> model = parse_model_route(path)) {
    if (get && model->rest.empty()) return {200, status_reply(service_.status(model->spec))};
    if (get && model->rest == "/metadata")
      return {200, metadata_reply(options.model_name, *service_.find(model->spec))};
    if (post && model->rest == ":predict") return predict(model->spec, std::move(request));
  }
  const bool of_api = lower_ascii(path).starts_with("/v1/");
  refuse(of_api ? Code::InvalidArgument : Code::NotFound, "{}: {:.20} {:.200}; predictions are at POST {}",
         of_api ? "Malformed request" : "Not found", request.method, path, predict_path(options.model_name));
}

HttpResponse RestApi::predict(const ModelSpec& spec, HttpRequest request) {
  if (sniff_format(request.body) || lower_ascii(request.content_type).starts_with("image/")) {
    PredictInput input;
    input.files.push_back(std::move(request.body));
    const int top_k = top_k_of(request);
    return {200, top_labels_reply(service_.predict(spec, std::move(input)), top_k)};
  }
  PredictBody body = parse_predict_body(std::exchange(request.body, {}), service_.options().limits);
  const Predictions predictions = service_.predict(spec, std::move(body.input));
  return {200, body.rows ? rows_reply(predictions) : columns_reply(predictions)};
}

}  // namespace resnet::serve
