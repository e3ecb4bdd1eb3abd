#include "serve/http/rest.h"

#include <algorithm>

#include "http_page_html.h"
#include "io/file.h"
#include "io/text.h"
#include "io/url.h"
#include "serve/http/infer_body.h"
#include "serve/http/infer_replies.h"
#include "serve/http/predict_body.h"
#include "serve/http/rest_replies.h"
#include "serve/refusal.h"
#include "serve/uploads.h"

namespace resnet::serve {
namespace {

int http_status(Code code) {
  switch (code) {
    case Code::InvalidArgument:
    case Code::FailedPrecondition: return 400;
    case Code::Unauthenticated: return 401;
    case Code::NotFound: return 404;
    case Code::ResourceExhausted: return 429;
    case Code::Unavailable: return 503;
    case Code::DeadlineExceeded: return 504;
    default: return 500;
  }
}

std::string_view path_of(const HttpRequest& request) {
  return std::string_view(request.target).substr(0, request.target.find('?'));
}

bool is_get(const HttpRequest& request) { return request.method == "GET" || request.method == "HEAD"; }

bool is_page(const HttpRequest& request) { return is_get(request) && path_of(request) == "/"; }

bool is_probe(const HttpRequest& request) {
  return is_get(request) && (path_of(request) == "/v2/health/live" || path_of(request) == "/v2/health/ready");
}

// Some clients and proxies escape the colon before the verb. Any other is part of a name.
std::string with_plain_colon(std::string_view path) {
  constexpr std::string_view kEscaped = "%3apredict";
  if (!lower_ascii(path).ends_with(kEscaped)) return std::string(path);
  return std::string(path.substr(0, path.size() - kEscaped.size())) + ":predict";
}

std::optional<int64_t> whole_number(std::string_view text) {
  return text.starts_with('-') ? std::nullopt : parse_integer(text);
}

// A prefix and a name, then perhaps a version or a label, then the rest.
struct ModelRoute {
  ModelSpec spec;
  std::string rest;  // in lower case
};

std::optional<ModelRoute> parse_model_route(std::string_view prefix, std::string_view path) {
  const auto part_after = [&](std::string_view word) -> std::optional<std::string_view> {
    if (lower_ascii(path.substr(0, word.size())) != word) return std::nullopt;
    path.remove_prefix(word.size());
    const std::string_view part = path.substr(0, path.find_first_of("/:"));
    path.remove_prefix(part.size());
    return part;
  };
  ModelRoute route = {{url_unescaped(part_after(prefix).value_or(""))}};
  if (const auto version = part_after("/versions/")) {
    route.spec.version = whole_number(*version);
    if (!route.spec.version) return std::nullopt;
  } else if (const auto label = part_after("/labels/")) {
    route.spec.label = url_unescaped(*label);
  }
  route.rest = lower_ascii(path);
  return route.spec.name.empty() ? std::nullopt : std::optional(route);
}

/// Nothing, and the body is left alone, if it is to be read as JSON.
std::optional<Form> take_files(HttpRequest& request, const Limits& limits) {
  const bool is_image = sniff_format(request.body) || is_data_uri(request.body);
  if (!is_image && is_form(request.content_type))
    return parse_form(request.content_type, std::exchange(request.body, {}), limits.max_instances);
  if (!is_image && !lower_ascii(request.content_type).starts_with("image/")) return std::nullopt;
  Form form;
  form.files.push_back(std::move(request.body));
  return form;
}

int top_k_of(const HttpRequest& request, const Form& form) {
  constexpr int kDefaultTopK = 5;
  constexpr std::string_view kKey = "top_k=";
  const std::string_view query = std::string_view(request.target).substr(path_of(request).size());
  const size_t at = query.find(kKey);
  if (at == std::string_view::npos && form.top_k.empty()) return kDefaultTopK;
  const std::string_view rest =
      at == std::string_view::npos ? std::string_view(form.top_k) : query.substr(at + kKey.size());
  const int64_t count = whole_number(rest.substr(0, rest.find('&'))).value_or(0);
  if (count < 1) refuse(Code::InvalidArgument, "top_k must be a whole number from 1");
  return static_cast<int>(std::min<int64_t>(count, INT32_MAX));
}

std::string model_path(const std::string& model_name) { return "/v1/models/" + url_escaped(model_name); }

HttpResponse page(const std::string& model_name) {
  constexpr std::string_view kMark = "MODEL_PATH";
  std::string html = kPageHtml;
  html.replace(html.find(kMark), kMark.size(), model_path(model_name));
  return {200,
          html,
          "text/html; charset=utf-8",
          {"Content-Security-Policy: default-src 'none'; script-src 'unsafe-inline'; style-src "
           "'unsafe-inline'; img-src blob: data:; connect-src 'self'; frame-ancestors 'none'"}};
}

}  // namespace

std::string predict_path(const std::string& model_name) { return model_path(model_name) + ":predict"; }

bool RestApi::is_health_check(const HttpRequest& request) const {
  const std::string_view path = path_of(request);
  return is_get(request) && !path.empty() && (path == "/healthz" || path == service_.options().health_route);
}

bool RestApi::is_preflight(const HttpRequest& request) const {
  return request.method == "OPTIONS" && service_.options().rest_api_enable_cors_support;
}

std::optional<HttpResponse> RestApi::screen(const HttpRequest& request) {
  if (is_health_check(request) || is_probe(request) || is_page(request) || is_preflight(request))
    return std::nullopt;
  try {
    service_.authorize(request.authorization);
    return std::nullopt;
  } catch (const Refusal& refusal) {
    return reject(http_status(refusal.code()), refusal.what());
  }
}

HttpResponse RestApi::answer(HttpRequest request, Budget::Share& memory) {
  const std::optional<int> timeout = service_.options().rest_api_timeout_in_ms;
  try {
    return finished(route(std::move(request), {memory, timeout ? deadline_in(*timeout / 1e3) : kNoDeadline}));
  } catch (const Refusal& refusal) {
    return reject(http_status(refusal.code()), refusal.what());
  } catch (const std::exception& error) {
    return reject(500, error.what());
  }
}

HttpResponse RestApi::reject(int status, std::string_view cause) {
  HttpResponse response = {status, error_reply(cause)};
  if (status == 401) response.headers.emplace_back("WWW-Authenticate: Bearer");
  if (status == 429 || status == 503) response.headers.emplace_back("Retry-After: 1");
  return finished(std::move(response));
}

HttpResponse RestApi::finished(HttpResponse response) {
  service_.telemetry().count_request("rest", response.status);
  if (service_.options().rest_api_enable_cors_support) {
    response.headers.insert(response.headers.end(),
                            {"Access-Control-Allow-Origin: *", "Access-Control-Allow-Methods: GET, POST",
                             "Access-Control-Allow-Headers: Authorization, Content-Encoding, Content-Type"});
  }
  return response;
}

HttpResponse RestApi::route(HttpRequest request, const Allowance& allowance) {
  // While the first models load, a health check must soon be told so, and other clients would rather wait.
  constexpr double kHealthCheckSeconds = 2;
  const Options& options = service_.options();
  if (is_preflight(request)) return {200, "{}\n"};
  if (is_probe(request)) return probe_reply(base_name(path_of(request)), service_);
  service_.await_models(is_health_check(request) ? kHealthCheckSeconds : options.limits.request_timeout);
  if (is_health_check(request)) return {200, health_reply()};
  if (is_page(request)) return page(service_.first_model());
  const bool get = is_get(request);
  const bool post = request.method == "POST";
  const std::string path = post ? with_plain_colon(path_of(request)) : std::string(path_of(request));
  if (get && std::ranges::count(options.monitoring.paths, path) > 0)
    return {200, service_.metrics(), "text/plain; version=0.0.4"};
  if (post && path == options.predict_route && !path.empty())
    return predict({service_.first_model()}, std::move(request), allowance);
  if (path == "/v2" || path.starts_with("/v2/")) return route_open_inference(std::move(request), allowance);
  if (const std::optional<ModelRoute> model = parse_model_route("/v1/models/", path)) {
    if (get && model->rest.empty()) return {200, status_reply(service_.status(model->spec))};
    if (get && model->rest == "/metadata")
      return {200, metadata_reply(model->spec.name, *service_.find(model->spec))};
    if (post && model->rest == ":predict") return predict(model->spec, std::move(request), allowance);
    if (post && model->rest == ":explain") return explain(model->spec, std::move(request), allowance);
  }
  const bool of_api = lower_ascii(path).starts_with("/v1/");
  refuse(of_api ? Code::InvalidArgument : Code::NotFound, "{}: {:.20} {:.200}; predictions are at POST {}",
         of_api ? "Malformed request" : "Not found", request.method, path,
         predict_path(service_.first_model()));
}

HttpResponse RestApi::route_open_inference(HttpRequest request, const Allowance& allowance) {
  const std::string_view path = path_of(request);
  const bool get = is_get(request);
  if (get && (path == "/v2" || path == "/v2/")) return {200, server_metadata_reply(service_.options())};
  if (const std::optional<ModelRoute> model = parse_model_route("/v2/models/", path)) {
    const ModelSpec& spec = model->spec;
    if (get && model->rest.empty()) return {200, model_metadata_reply(describe_model(service_, spec))};
    if (get && model->rest == "/ready") return {200, model_ready_reply(service_, spec)};
    if (request.method == "POST" && model->rest == "/infer") {
      InferRequest asked =
          parse_infer_body(std::exchange(request.body, {}), request.json_length, service_.options().limits);
      return infer_reply(infer(service_, spec, std::move(asked), allowance), allowance.memory);
    }
  }
  refuse(Code::NotFound, "Not found: {:.20} {:.200}; predictions are at POST /v2/models/{}/infer",
         request.method, path, url_escaped(service_.first_model()));
}

HttpResponse RestApi::predict(const ModelSpec& spec, HttpRequest request, const Allowance& allowance) {
  const Limits& limits = service_.options().limits;
  if (std::optional<Form> form = take_files(request, limits)) {
    const int top_k = top_k_of(request, *form);
    const Predictions predictions = service_.predict(spec, {.files = std::move(form->files)}, allowance);
    return {200, top_labels_reply(predictions, top_k, allowance.memory)};
  }
  PredictBody body = parse_predict_body(std::exchange(request.body, {}), limits);
  const Predictions predictions = service_.predict(spec, std::move(body.input), allowance);
  return {200, (body.rows ? rows_reply : columns_reply)(predictions, allowance.memory)};
}

HttpResponse RestApi::explain(const ModelSpec& spec, HttpRequest request, const Allowance& allowance) {
  std::optional<Form> form = take_files(request, service_.options().limits);
  if (!form || form->files.size() != 1)
    refuse(Code::InvalidArgument, "a heat map needs one image file as the body");
  return {200, service_.heat_map(spec, std::move(form->files[0]), allowance), "image/jpeg"};
}

}  // namespace resnet::serve
