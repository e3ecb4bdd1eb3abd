#include "io/google/credentials.h"

#include <openssl/evp.h>
#include <openssl/pem.h>

#include <algorithm>
#include <ctime>
#include <mutex>
#include <nlohmann/json.hpp>

#include "core/environment.h"
#include "core/error.h"
#include "core/json.h"
#include "io/file.h"
#include "io/google/backoff.h"
#include "io/http.h"
#include "io/json.h"
#include "io/text.h"
#include "io/url.h"

namespace resnet::cloud {
namespace {

constexpr const char* kScope = "https://www.googleapis.com/auth/cloud-platform";

// What parsing says of a bad file or answer might quote a secret, so it is never passed on.
std::string text_field(const Json& object, const char* name, const std::string& otherwise = {}) {
  return object.is_object() && object.contains(name) && object[name].is_string()
             ? object[name].get<std::string>()
             : otherwise;
}

std::string base64_url(std::string_view bytes) {
  std::string text = base64(bytes);
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  std::erase(text, '=');
  return text;
}

// Empty if `pem` is no private key.
std::string rs256_signature(const std::string& pem, std::string_view message) {
  const std::unique_ptr<BIO, int (*)(BIO*)> source(BIO_new_mem_buf(pem.c_str(), -1), BIO_free);
  char no_password[] = "";
  const std::unique_ptr<EVP_PKEY, void (*)(EVP_PKEY*)> key(
      PEM_read_bio_PrivateKey(source.get(), nullptr, nullptr, no_password), EVP_PKEY_free);
  if (!key) return {};
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  std::string signature(EVP_PKEY_get_size(key.get()), '\0');
  size_t size = signature.size();
  const bool signed_it =
      EVP_DigestSignInit(context.get(), nullptr, EVP_sha256(), nullptr, key.get()) == 1 &&
      EVP_DigestSign(context.get(), reinterpret_cast<uint8_t*>(signature.data()), &size,
                     reinterpret_cast<const uint8_t*>(message.data()), message.size()) == 1;
  return signature.substr(0, signed_it ? size : 0);
}

std::string service_account_grant(const Json& file, const std::string& path, const std::string& audience) {
  constexpr int64_t kLifeSeconds = 3600;  // the most that Google allows
  const int64_t now = std::time(nullptr);
  const std::string header =
      dump_json({{"alg", "RS256"}, {"typ", "JWT"}, {"kid", text_field(file, "private_key_id")}});
  const std::string claims = dump_json({{"iss", text_field(file, "client_email")},
                                        {"scope", kScope},
                                        {"aud", audience},
                                        {"iat", now},
                                        {"exp", now + kLifeSeconds}});
  const std::string message = base64_url(header) + "." + base64_url(claims);
  const std::string signature = rs256_signature(text_field(file, "private_key"), message);
  if (signature.empty()) throw IoError(path + ": its private_key cannot be read; download the key again");
  return fmt::format("grant_type={}&assertion={}.{}",
                     url_escaped("urn:ietf:params:oauth:grant-type:jwt-bearer"), message,
                     base64_url(signature));
}

std::string user_grant(const Json& file) {
  std::string form = "grant_type=refresh_token";
  for (const char* name : {"client_id", "client_secret", "refresh_token"})
    form += fmt::format("&{}={}", name, url_escaped(text_field(file, name)));
  return form;
}

std::string credentials_file() {
  const std::string login = join_path(environment("CLOUDSDK_CONFIG", environment("HOME") + "/.config/gcloud"),
                                      "application_default_credentials.json");
  std::string path = environment("GOOGLE_APPLICATION_CREDENTIALS", is_file(login) ? login : "");
  if (is_remote(path)) throw IoError(path + ": GOOGLE_APPLICATION_CREDENTIALS must name a local file");
  return path;
}

// The address is never tried on the off chance: elsewhere it belongs to someone else, or hangs.
std::string metadata_host() {
  if (std::string named = environment("GCE_METADATA_HOST"); !named.empty()) return named;
  if (lower_ascii(environment("NO_GCE_CHECK")) == "true") return {};
  const std::string product = "/sys/class/dmi/id/product_name";
  const bool on_google =
      !environment("CLOUD_ML_JOB_ID", environment("K_SERVICE", environment("AIP_MODE"))).empty() ||
      (is_file(product) && read_file(product).starts_with("Google"));
  return on_google ? "metadata.google.internal" : "";
}

struct Grant {
  std::map<std::string, std::string> headers;
  Clock::time_point renew_at = Clock::time_point::max();
};

Grant request_token(HttpCall call, const std::string& origin) {
  call.stall_seconds = timeout_seconds();
  HttpAnswer answer = http_call(call);
  for (Backoff backoff; answer.transient && !(answer.unreachable && backoff.attempts() == 3);) {
    if (!backoff.pause(origin, "no access token came")) break;
    answer = http_call(call);
  }
  const Json reply = Json::parse(answer.body, nullptr, false);
  const std::string token = text_field(reply, "access_token");
  if (!answer.ok() || token.empty() || printable(token) != token) {
    throw IoError(fmt::format(
        "{}: gives no access token ({}); renew the key, or run `gcloud auth application-default login`",
        origin,
        answer.status == 0 ? answer.failure
                           : text_field(reply, "error", fmt::format("status {}", answer.status))));
  }
  const double life = reply.contains("expires_in") && reply["expires_in"].is_number()
                          ? std::clamp(reply["expires_in"].get<double>(), 0.0, 86400.0)
                          : 600;
  // The metadata server hands out the same token until it has under five minutes left.
  const Seconds use(std::max(life / 2, life - 225));
  return {{{"authorization", "Bearer " + token}},
          Clock::now() + std::chrono::duration_cast<Clock::duration>(use)};
}

Grant grant_from_file(const std::string& path) {
  const Json file = Json::parse(read_file(path, 1 << 20), nullptr, false);
  const std::string type = text_field(file, "type");
  if (type != "service_account" && type != "authorized_user") {
    throw IoError(path +
                  ": holds neither a service account's key nor a user's login, the two kinds that resnet "
                  "reads; set GOOGLE_APPLICATION_CREDENTIALS to one");
  }
  const std::string url = text_field(file, "token_uri", "https://oauth2.googleapis.com/token");
  const std::string form =
      type == "service_account" ? service_account_grant(file, path, url) : user_grant(file);
  Grant grant = request_token({.method = "POST", .url = url, .body = form}, path);
  if (const std::string project = text_field(file, "quota_project_id"); !project.empty())
    grant.headers["x-goog-user-project"] = printable(project);
  return grant;
}

Grant new_grant() {
  if (const std::string path = credentials_file(); !path.empty()) return grant_from_file(path);
  const std::string host = metadata_host();
  if (host.empty()) return {};
  return request_token(
      {.url = "http://" + host + "/computeMetadata/v1/instance/service-accounts/default/token",
       .headers = {"Metadata-Flavor: Google"},
       .bypasses_proxy = true},
      "the metadata server " + host);
}

std::mutex grant_mutex;
std::optional<Grant> current_grant;

}  // namespace

std::map<std::string, std::string> authorization_headers() {
  const std::scoped_lock lock(grant_mutex);
  if (!current_grant || Clock::now() >= current_grant->renew_at) current_grant = new_grant();
  return current_grant->headers;
}

void forget_access_token() {
  const std::scoped_lock lock(grant_mutex);
  current_grant.reset();
}

}  // namespace resnet::cloud
