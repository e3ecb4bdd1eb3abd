#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "io/byte_range.h"
#include "io/progress.h"
#include "resnet/error.h"

/// HTTP and HTTPS. Honours http_proxy, https_proxy, all_proxy and no_proxy, and takes certificates from
/// CURL_CA_BUNDLE, REQUESTS_CA_BUNDLE, SSL_CERT_FILE or SSL_CERT_DIR. Timeouts, cut connections, 408, 429
/// and 5xx are retried a few times, after any wait that a Retry-After or RateLimit header asks for.
namespace resnet {

class HttpError : public Error {
 public:
  HttpError(const std::string& message, int status) : Error(message), status_(status) {}
  /// 0 if no answer came.
  int status() const { return status_; }

 private:
  int status_;
};

struct HttpRequest {
  std::string url;
  /// Sent to the scheme, host and port of `url`, and never where a redirect to another leads.
  std::string bearer_token;
};

struct HttpResponse {
  int status = 0;
  std::map<std::string, std::string> headers;  ///< by lower-case name
};

struct HeadOptions {
  /// In lower case. A redirect that has this header is the answer, and is not followed.
  std::string final_header;
  /// For a caller that can do without the answer: one attempt of a few seconds, and no wait for a rate limit.
  bool is_optional = false;
  Progress progress;  ///< told of no bytes during a wait, so that it can end one
};

/// Asks for the headers alone, and gives them whatever the status. Follows redirects only within the host,
/// so the answer may be a redirect. Throws HttpError if none comes.
HttpResponse http_head(const HttpRequest& request, const HeadOptions& options = {});

/// Any request, made once. No redirect is followed.
struct HttpCall {
  std::string method = "GET";
  std::string url;
  std::vector<std::string> headers;  ///< whole lines
  std::string_view body;
  double stall_seconds = 30;  ///< gives up after so long without a byte
  bool bypasses_proxy = false;
};

struct HttpAnswer : HttpResponse {
  std::string body;
  std::string failure;       ///< why no whole answer came; `status` is then 0
  bool unreachable = false;  ///< not even a connection was made
  bool transient = false;    ///< the same call may succeed later

  bool ok() const { return status / 100 == 2; }
};

/// Each thread keeps its connections open for its later calls.
HttpAnswer http_call(const HttpCall& call);

struct DownloadOptions {
  std::string sha256;  ///< checked unless empty
  Progress progress;   ///< in bytes
  /// If set, may vouch for a file with another checksum, such as the same data packed anew.
  std::function<bool(const std::string& path)> vouch;

  /// Whether the file at `path` is the one wanted.
  bool accept(const std::string& path) const;
};

/// Fetches to `path`, which appears only once whole and verified. Follows redirects. Until then the bytes
/// are in `path` + ".incomplete", where a later call resumes if it has a checksum to prove the result by.
/// Two processes may ask for one path at once. Throws HttpError, or Error on a wrong checksum.
void download_file(const HttpRequest& request, const std::string& path, const DownloadOptions& options = {});

/// The server answers a request for a range with something else, such as the whole file.
class RangeIgnored : public HttpError {
 public:
  using HttpError::HttpError;
};

/// Gives `take` a range of a file that never changes, in order, as far as the file goes, and returns the
/// file's size. During a wait `take` gets empty pieces, so that it can end one. Follows redirects, and
/// resumes after a cut. Throws HttpError, or RangeIgnored as soon as a wrong answer begins.
int64_t download_range(const HttpRequest& request, ByteRange range,
                       const std::function<void(std::string_view piece)>& take);

}  // namespace resnet
