#include "label/site.h"

#include <fmt/format.h>
#include <openssl/crypto.h>
#include <openssl/rand.h>

#include <array>
#include <nlohmann/json.hpp>

#include "core/error.h"
#include "io/json.h"
#include "io/text.h"
#include "page_index_html.h"
#include "page_script_js.h"
#include "page_style_css.h"

namespace resnet::label {
namespace {

using serve::HttpRequest;
using serve::HttpResponse;

std::string new_token() {
  std::array<unsigned char, 16> bytes = {};
  if (RAND_bytes(bytes.data(), bytes.size()) != 1)
    fail("the system gives no random numbers for the page's token");
  return fmt::format("{:02x}", fmt::join(bytes, ""));
}

// The port may be any, since ssh forwards from one of its own.
bool is_loopback(std::string_view host) {
  if (!host.ends_with(']')) host = host.substr(0, host.rfind(':'));
  return host == "127.0.0.1" || host == "localhost" || host == "[::1]";
}

HttpResponse response(std::string body, std::string content_type, int status = 200) {
  return {status,
          std::move(body),
          std::move(content_type),
          {"Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' "
           "data:; connect-src 'self'; form-action 'none'; base-uri 'none'; frame-ancestors 'none'",
           "Cross-Origin-Resource-Policy: same-origin", "Referrer-Policy: same-origin",
           "Cache-Control: no-store"}};
}

}  // namespace

Site::Site(Actions& actions, const FeatureFeed& feed)
    : actions_(actions), feed_(feed), root_(fmt::format("/{}/", new_token())) {}

std::optional<HttpResponse> Site::screen(const HttpRequest& request) {
  if (!is_loopback(request.host)) return reject(403, "the page is only for 127.0.0.1 and localhost");
  if (!request.origin.empty() && request.origin != "http://" + request.host)
    return reject(403, "another site may not use the page");
  if (request.target.size() < root_.size() ||
      CRYPTO_memcmp(request.target.data(), root_.data(), root_.size()) != 0)
    return reject(403, "open the whole address that `resnet label` has printed; it is new at each start");
  return std::nullopt;
}

HttpResponse Site::get(std::string_view path) {
  constexpr std::pair<std::string_view, int> kPictureSides[] = {{"small/", 320}, {"large/", 1600}};
  if (path.empty()) return response(kLabelPage, "text/html; charset=utf-8");
  if (path == "style.css") return response(kLabelStyle, "text/css; charset=utf-8");
  if (path == "script.js") return response(kLabelScript, "text/javascript; charset=utf-8");
  for (const auto& [folder, side] : kPictureSides) {
    if (!path.starts_with(folder)) continue;
    const int64_t image = parse_integer(path.substr(folder.size())).value_or(-1);
    if (image >= 0 && image < feed_.rows().rows()) return response(feed_.picture(image, side), "image/jpeg");
  }
  return reject(404, "there is no such page");
}

HttpResponse Site::answer(HttpRequest request, serve::Budget::Share& /*memory*/) {
  const std::string_view path = std::string_view(request.target).substr(root_.size());
  try {
    if (request.method == "GET") return get(path);
    if (request.method != "POST") return reject(405, "only GET and POST are answered");
    return response(dump_json(actions_.perform(path, Json::parse(request.body))), "application/json");
  } catch (const Interrupted&) {
    return reject(503, "`resnet label` is stopping");
  } catch (const std::exception& error) {
    return reject(400, error.what());
  }
}

HttpResponse Site::reject(int status, std::string_view cause) {
  return response(dump_json({{"error", cause}}), "application/json", status);
}

}  // namespace resnet::label
