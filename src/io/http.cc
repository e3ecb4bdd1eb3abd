#include "io/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cmath>
#include <exception>
#include <memory>
#include <thread>

#include "core/environment.h"
#include "core/error.h"
#include "core/function_ref.h"
#include "core/notice.h"
#include "io/cache.h"
#include "io/file.h"
#include "io/sha256.h"
#include "io/text.h"
#include "io/writer_lock.h"

namespace resnet {
namespace {

constexpr int kAttempts = 4;
constexpr int kMaxRedirects = 10;
constexpr int kPartialContent = 206;
constexpr int kTooManyRequests = 429;

/// Parts of `url`, joined. Empty if it is no URL.
std::string url_parts(const std::string& url, std::initializer_list<CURLUPart> parts, unsigned flags) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parsed(curl_url(), curl_url_cleanup);
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) return "";
  std::string joined;
  for (CURLUPart part : parts) {
    char* text = nullptr;
    if (curl_url_get(parsed.get(), part, &text, flags) != CURLUE_OK) continue;
    joined.append(part == CURLUPART_PORT ? ":" : "")
        .append(text)
        .append(part == CURLUPART_SCHEME ? "://" : "");
    curl_free(text);
  }
  return joined;
}

bool same_origin(const std::string& a, const std::string& b) {
  const auto origin = [](const std::string& url) {
    return lower_ascii(
        url_parts(url, {CURLUPART_SCHEME, CURLUPART_HOST, CURLUPART_PORT}, CURLU_DEFAULT_PORT));
  };
  return origin(a) == origin(b);
}

/// Without the password or the signed query that it may hold.
std::string shown_url(const std::string& url) {
  const std::string shown =
      url_parts(url, {CURLUPART_SCHEME, CURLUPART_HOST, CURLUPART_PORT, CURLUPART_PATH}, 0);
  return shown.empty() ? url : shown;
}

/// Takes the next piece of a successful answer's body.
using BodySink = std::function<void(const HttpResponse& response, std::string_view piece)>;

/// One request and its answer.
struct Exchange {
  HttpResponse response;
  CURLcode code = CURLE_OK;
  std::string cause;     ///< if `code` is a failure
  std::string location;  ///< absolute, if this is a redirect
  const BodySink* sink = nullptr;
  bool wants_any_body = false;
  std::exception_ptr failure;

  bool worth_retrying() const {
    switch (code) {
      case CURLE_OK:
        return response.status == 408 || response.status == kTooManyRequests || response.status >= 500;
      case CURLE_PARTIAL_FILE:
      case CURLE_OPERATION_TIMEDOUT:
      case CURLE_GOT_NOTHING:
      case CURLE_SEND_ERROR:
      case CURLE_RECV_ERROR:
      case CURLE_HTTP2:
      case CURLE_HTTP2_STREAM: return true;
      default: return false;
    }
  }
};

int64_t leading_number(std::string_view text) {
  int64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

int64_t header_number(const HttpResponse& response, const std::string& name, std::string_view prefix = "") {
  const auto found = response.headers.find(name);
  if (found == response.headers.end() || !found->second.starts_with(prefix)) return 0;
  return leading_number(std::string_view(found->second).substr(prefix.size()));
}

size_t on_header(char* bytes, size_t, size_t size, void* target) {
  HttpResponse& response = static_cast<Exchange*>(target)->response;
  const std::string_view line(bytes, size);
  if (line.starts_with("HTTP/")) {  // a proxy's answer may have come first
    response = {.status = static_cast<int>(leading_number(line.substr(line.find(' ') + 1)))};
  } else if (const size_t colon = line.find(':'); colon != std::string_view::npos && colon > 0) {
    response.headers[lower_ascii(line.substr(0, colon))] = trim(line.substr(colon + 1));
  }
  return size;
}

size_t on_body(char* bytes, size_t, size_t size, void* target) {
  Exchange& exchange = *static_cast<Exchange*>(target);
  try {
    if (exchange.wants_any_body || exchange.response.status / 100 == 2)
      (*exchange.sink)(exchange.response, {bytes, size});
    return size;
  } catch (...) {
    exchange.failure = std::current_exception();
    return 0;
  }
}

void set_connection_options(CURL* curl) {
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "resnet");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 20L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, 60L);
  curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 512L << 10);
  const std::string file =
      environment("CURL_CA_BUNDLE", environment("REQUESTS_CA_BUNDLE", environment("SSL_CERT_FILE")));
  if (!file.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, file.c_str());
  if (const std::string folder = environment("SSL_CERT_DIR"); !folder.empty())
    curl_easy_setopt(curl, CURLOPT_CAPATH, folder.c_str());
}

using CurlHandle = std::unique_ptr<CURL, void (*)(CURL*)>;

CurlHandle new_handle() {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  CurlHandle handle(curl_easy_init(), curl_easy_cleanup);
  if (started != CURLE_OK || !handle) fail("libcurl cannot start: {}", curl_easy_strerror(started));
  set_connection_options(handle.get());
  return handle;
}

void perform(CURL* curl, const std::string& url, Exchange& exchange) {
  char cause[CURL_ERROR_SIZE] = {};
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, cause);
  curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
  curl_easy_setopt(curl, CURLOPT_HEADERDATA, &exchange);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &exchange);
  exchange.code = curl_easy_perform(curl);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, nullptr);
  if (exchange.failure) std::rethrow_exception(exchange.failure);
  exchange.cause = cause[0] != '\0' ? cause : curl_easy_strerror(exchange.code);
}

/// A GET, or with no `sink` a HEAD.
struct Query {
  const BodySink* sink = nullptr;
  std::string range;            ///< such as "100-" or "100-199"; empty for the whole file
  long time_limit_seconds = 0;  ///< 0 for none
  std::string final_header;     ///< see `HeadOptions`
};

Exchange send(const std::string& url, const std::string& token, const Query& query) {
  const CurlHandle handle = new_handle();
  CURL* curl = handle.get();
  Exchange exchange = {.sink = query.sink};
  curl_easy_setopt(curl, CURLOPT_NOBODY, query.sink == nullptr ? 1L : 0L);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT, query.time_limit_seconds);
  if (!query.range.empty()) curl_easy_setopt(curl, CURLOPT_RANGE, query.range.c_str());
  if (!token.empty()) {
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, token.c_str());
  }
  perform(curl, url, exchange);
  const char* location = nullptr;
  curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &location);
  if (location != nullptr) exchange.location = location;
  return exchange;
}

/// Redirects are followed here rather than by libcurl, so that where the token goes is plain to see.
Exchange follow(const HttpRequest& request, const Query& query) {
  if (printable(request.bearer_token) != request.bearer_token)
    fail("the access token for {} holds a control character; copy it again", shown_url(request.url));
  std::string url = request.url;
  for (int hop = 0; hop <= kMaxRedirects; ++hop) {
    Exchange exchange = send(url, same_origin(url, request.url) ? request.bearer_token : "", query);
    if (exchange.location.empty() || exchange.response.headers.contains(query.final_header)) return exchange;
    if (query.sink == nullptr && !same_origin(exchange.location, url)) return exchange;
    url = exchange.location;
  }
  throw HttpError(fmt::format("{}: redirects without end; check the address", shown_url(request.url)), 0);
}

/// From a header such as `RateLimit: "api";r=0;t=55`: no request remains for 55 seconds. Else 0.
int64_t seconds_until_quota(const HttpResponse& response) {
  constexpr int64_t kLongestWindow = 300;  // the Hugging Face hub's
  const auto found = response.headers.find("ratelimit");
  if (response.status != kTooManyRequests || found == response.headers.end()) return 0;
  std::string fields = found->second;
  std::erase(fields, ' ');
  constexpr std::string_view kNoneRemains = ";r=0;t=";
  const size_t start = fields.find(kNoneRemains);
  if (start == std::string::npos) return 0;
  // The server has rounded it down.
  return std::clamp<int64_t>(leading_number(fields.substr(start + kNoneRemains.size())), 0, kLongestWindow) +
         1;
}

/// Waits before another attempt. `poll` is called meanwhile, and may throw.
void back_off(const HttpRequest& request, int attempt, const Exchange& exchange, FunctionRef<void()> poll) {
  constexpr std::chrono::milliseconds kTick(125);
  constexpr int64_t kLongestRetryAfter = 60;
  const int64_t retry_after =
      std::clamp<int64_t>(header_number(exchange.response, "retry-after"), 0, kLongestRetryAfter);
  const std::chrono::seconds asked(std::max(retry_after, seconds_until_quota(exchange.response)));
  if (asked.count() > 0)
    notice("{}: waiting {} s, as the server asks", shown_url(request.url), asked.count());
  for (int64_t ticks = std::max<int64_t>(asked / kTick, 1 << attempt); ticks > 0; --ticks) {
    poll();
    std::this_thread::sleep_for(kTick);
  }
}

[[noreturn]] void fail_exchange(const HttpRequest& request, const Exchange& exchange) {
  const std::string url = shown_url(request.url);
  if (exchange.code != CURLE_OK)
    throw HttpError(fmt::format("{}: {}; check the address, the network and any proxy", url, exchange.cause),
                    0);
  const int status = exchange.response.status;
  const char* advice =
      exchange.worth_retrying() ? "try again later" : "check the address and your access to it";
  throw HttpError(fmt::format("{}: the server answered with status {}; {}", url, status, advice), status);
}

int64_t size_on_disk(const std::string& path) { return file_info(path).value_or(FileInfo{}).size; }

/// Adds to `partial` what it lacks of the file, as far as one connection gets.
Exchange fetch_rest(const HttpRequest& request, const std::string& partial, const Progress& progress) {
  const int64_t offset = size_on_disk(partial);
  int64_t start = -1;
  int64_t done = 0;
  const BodySink sink = [&](const HttpResponse& response, std::string_view piece) {
    if (start < 0) {
      done = start =
          response.status == kPartialContent ? header_number(response, "content-range", "bytes ") : 0;
      if (start != offset) remove_file(partial);  // the server ignored the range
    }
    append_file(partial, piece);
    done += std::ssize(piece);
    const int64_t length = header_number(response, "content-length");
    if (progress) progress(done, length > 0 ? start + length : 0);
  };
  return follow(request, {.sink = &sink, .range = offset > 0 ? fmt::format("{}-", offset) : ""});
}

/// Completes `partial`. An attempt that gets further does not count against the limit.
void fetch(const HttpRequest& request, const std::string& partial, const DownloadOptions& options) {
  int64_t furthest = 0;
  for (int attempt = 1;; ++attempt) {
    // Without a checksum, nothing would show that the file changed between two connections.
    if (options.sha256.empty()) remove_file(partial);
    const bool resuming = size_on_disk(partial) > 0;
    const Exchange exchange = fetch_rest(request, partial, options.progress);
    const int status = exchange.response.status;
    const bool nothing_left = resuming && status == 416;
    if (exchange.code == CURLE_OK && (status / 100 == 2 || nothing_left)) return append_file(partial, "");
    if (size_on_disk(partial) > furthest) {
      furthest = size_on_disk(partial);
      attempt = 1;
    }
    if (!exchange.worth_retrying() || attempt == kAttempts) fail_exchange(request, exchange);
    back_off(request, attempt, exchange, [&] {
      if (options.progress) options.progress(size_on_disk(partial), 0);
    });
  }
}

/// The size of the whole file, from an answer that must begin where `asked` does, and end within it.
int64_t size_in_range_answer(const HttpRequest& request, const HttpResponse& response, ByteRange asked) {
  // Such as "bytes 100-199/5000".
  const auto found = response.headers.find("content-range");
  const std::string_view text = found == response.headers.end() ? std::string_view() : found->second;
  const auto number_after = [&](char mark) { return leading_number(text.substr(text.find(mark) + 1)); };
  const ByteRange given = {number_after(' '), number_after('-') + 1};
  const int64_t size = number_after('/');
  if (response.status == kPartialContent && given.begin == asked.begin &&
      given.end <= std::min(asked.end, size))
    return size;
  throw RangeIgnored(fmt::format("{}: the server does not send parts of files", shown_url(request.url)),
                     response.status);
}

}  // namespace

HttpAnswer http_call(const HttpCall& call) {
  thread_local const CurlHandle handle = new_handle();
  CURL* curl = handle.get();
  curl_easy_reset(curl);
  set_connection_options(curl);
  const long patience = std::max(1L, std::lround(call.stall_seconds));
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, patience);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, patience);
  if (call.bypasses_proxy) curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, call.method.c_str());
  if (call.method == "POST" || call.method == "PUT") {
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(call.body.size()));
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, call.body.empty() ? "" : std::to_address(call.body.begin()));
  }
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(curl_slist_append(nullptr, "Expect:"),
                                                                   curl_slist_free_all);
  for (const std::string& line : call.headers) curl_slist_append(headers.get(), line.c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());

  std::string body;
  const BodySink sink = [&](const HttpResponse&, std::string_view piece) { body += piece; };
  Exchange exchange = {.sink = &sink, .wants_any_body = true};
  perform(curl, call.url, exchange);
  if (exchange.code == CURLE_OK)
    return {exchange.response, std::move(body), {}, false, exchange.worth_retrying()};
  const bool unreachable =
      exchange.code == CURLE_COULDNT_CONNECT || exchange.code == CURLE_COULDNT_RESOLVE_HOST;
  return {{},
          {},
          exchange.cause,
          unreachable,
          unreachable || exchange.code == CURLE_SSL_CONNECT_ERROR || exchange.worth_retrying()};
}

HttpResponse http_head(const HttpRequest& request, const HeadOptions& options) {
  constexpr long kSecondsIfOptional = 5;
  const Query query = {.time_limit_seconds = options.is_optional ? kSecondsIfOptional : 0,
                       .final_header = options.final_header};
  for (int attempt = 1;; ++attempt) {
    const Exchange exchange = follow(request, query);
    // Behind a firewall that drops packets, each attempt would take as long, to no purpose.
    const bool is_unheard = exchange.code == CURLE_OPERATION_TIMEDOUT;
    if (exchange.worth_retrying() && attempt < kAttempts && !options.is_optional && !is_unheard) {
      back_off(request, attempt, exchange, [&] {
        if (options.progress) options.progress(0, 0);
      });
      continue;
    }
    if (exchange.code != CURLE_OK) fail_exchange(request, exchange);
    return exchange.response;
  }
}

bool DownloadOptions::accept(const std::string& path) const {
  return sha256.empty() || sha256_of_file(path) == lower_ascii(sha256) || (vouch && vouch(path));
}

void download_file(const HttpRequest& request, const std::string& path, const DownloadOptions& options) {
  if (is_remote(path)) {
    const std::string copy = use_cache_entry(Cache::Downloads, sha256(path));
    trim_cache(Cache::Downloads);
    download_file(request, copy, options);
    return rename_file(copy, path);
  }
  const std::string partial = path + ".incomplete";
  const std::string lock_path = path + ".lock";
  make_folders(parent_path(path));
  const WriterLock lock = WriterLock::acquire(lock_path);
  if (options.sha256.empty() || !is_file(path) || !options.accept(path)) {
    for (bool resuming = is_file(partial);; resuming = false) {
      fetch(request, partial, options);
      if (options.accept(partial)) break;
      const std::string found = sha256_of_file(partial);
      remove_file(partial);
      if (!resuming) {
        fail(
            "{}: fails its checksum, with the SHA-256 {} instead of {}, and was discarded; try again, or use "
            "another source",
            shown_url(request.url), found, options.sha256);
      }
      notice("{}: the part fetched earlier was damaged; starting again", partial);
    }
    sync_file(partial);
    rename_file(partial, path);
  }
  remove_file(lock_path);  // whoever waits on it will find the file finished
}

int64_t download_range(const HttpRequest& request, ByteRange range,
                       const std::function<void(std::string_view piece)>& take) {
  int64_t file_size = 0;
  for (int attempt = 1;; ++attempt) {
    const ByteRange asked = range;
    const BodySink sink = [&](const HttpResponse& response, std::string_view piece) {
      file_size = size_in_range_answer(request, response, asked);
      range.end = std::min(range.end, file_size);
      piece = piece.substr(0, range.size());
      take(piece);
      range.begin += std::ssize(piece);
    };
    const Exchange exchange =
        follow(request, {.sink = &sink, .range = fmt::format("{}-{}", asked.begin, asked.end - 1)});
    if (range.size() == 0) return file_size;
    if (range.begin > asked.begin) {
      attempt = 0;  // one that gets further does not count against the limit
      continue;
    }
    if (!exchange.worth_retrying() || attempt == kAttempts) fail_exchange(request, exchange);
    back_off(request, attempt, exchange, [&] { take({}); });
  }
}

}  // namespace resnet
