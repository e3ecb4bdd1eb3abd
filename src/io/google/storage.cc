#include "io/google/storage.h"

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "core/environment.h"
#include "core/error.h"
#include "core/json.h"
#include "io/crc32c.h"
#include "io/file.h"
#include "io/google/backoff.h"
#include "io/google/credentials.h"
#include "io/http.h"
#include "io/json.h"
#include "io/text.h"
#include "io/url.h"

namespace resnet::cloud {
namespace {

constexpr int64_t kChunkBytes = 8 << 20;  // must be a multiple of 256 KiB
constexpr int kResumeIncomplete = 308, kNotFound = 404, kGone = 410, kPreconditionFailed = 412;

struct Location {
  std::string bucket, name;

  explicit Location(const std::string& path) {
    const size_t slash = std::min(path.find('/', kRemotePrefix.size()), path.size());
    bucket = path.substr(kRemotePrefix.size(), slash - kRemotePrefix.size());
    name = path.substr(std::min(slash + 1, path.size()));
    if (bucket.empty() || url_escaped(bucket) != bucket || bucket.starts_with('.'))
      throw IoError(path + ": names no bucket; write it as gs://BUCKET/PATH");
  }
};

std::string endpoint() {
  std::string host = environment("STORAGE_EMULATOR_HOST", "https://storage.googleapis.com");
  if (host.ends_with('/')) host.pop_back();
  return host.find("://") == std::string::npos ? "http://" + host : host;
}

// A token never crosses a network in the clear.
bool may_receive_token(const std::string& url) {
  const auto begins = [&](std::string_view start) { return url.starts_with(start); };
  return std::ranges::any_of(
      std::array{"https://", "http://127.0.0.1:", "http://localhost:", "http://[::1]:"}, begins);
}

std::string objects_url(const Location& location, std::string_view service = "") {
  return fmt::format("{}{}/storage/v1/b/{}/o", endpoint(), service, location.bucket);
}

std::string object_url(const std::string& path, std::string_view service = "") {
  const Location location(path);
  return objects_url(location, service) + "/" + url_escaped(location.name);
}

std::string cause_of(const HttpAnswer& answer) {
  if (answer.status == 0) return answer.failure;
  const Json reply = Json::parse(answer.body, nullptr, false);
  const Json::json_pointer message("/error/message");
  const bool explained = reply.contains(message) && reply[message].is_string();
  return fmt::format("status {}{}", answer.status, explained ? ", " + reply[message].get<std::string>() : "");
}

[[noreturn]] void fail_storage(const std::string& path, std::string_view action, const HttpAnswer& answer) {
  const char* way_out = answer.status == 401   ? "run `gcloud auth application-default login`, or set "
                                                 "GOOGLE_APPLICATION_CREDENTIALS"
                        : answer.status == 403 ? "check that your account may use the bucket"
                        : answer.status == 0   ? "check the network and any proxy"
                        : answer.transient     ? "try again later"
                                               : "check the bucket and the path";
  throw IoError(fmt::format("{}: cannot {}: {}; {}", path, action, cause_of(answer), way_out));
}

std::atomic<bool> ever_reached = false;

HttpAnswer call_once(HttpCall call) {
  call.stall_seconds = timeout_seconds();
  const size_t own_headers = call.headers.size();
  for (bool renewed = false;; renewed = true) {
    call.headers.resize(own_headers);
    if (may_receive_token(call.url)) {
      for (const auto& [name, value] : authorization_headers()) call.headers.push_back(name + ": " + value);
    }
    HttpAnswer answer = http_call(call);
    if (answer.status != 0) ever_reached = true;
    if (answer.status != 401 || renewed) return answer;
    forget_access_token();
  }
}

// Waits and gives true if `answer` is worth another attempt. A machine with no network is soon told so.
bool pause_after(const HttpAnswer& answer, const std::string& path, Backoff& backoff) {
  const bool hopeless = answer.unreachable && !ever_reached && backoff.attempts() == 3;
  return answer.transient && !hopeless && backoff.pause(path, cause_of(answer));
}

HttpAnswer call_patiently(const std::string& path, const HttpCall& call) {
  for (Backoff backoff;;) {
    if (HttpAnswer answer = call_once(call); !pause_after(answer, path, backoff)) return answer;
  }
}

// Calls `read` on the JSON of a successful answer.
template <class Read>
auto read_answer(const std::string& path, std::string_view action, const HttpAnswer& answer,
                 const Read& read) {
  if (!answer.ok()) fail_storage(path, action, answer);
  try {
    return read(Json::parse(answer.body));
  } catch (const Json::exception&) {
    throw IoError(
        fmt::format("{}: cannot {}: the answer is not Cloud Storage's; check any proxy", path, action));
  }
}

Object object_of(std::string path, const Json& resource) {
  const auto text = [&](const char* name) {
    return resource.contains(name) && resource[name].is_string() ? resource[name].get<std::string>() : "";
  };
  return {std::move(path), parse_integer(resource.at("size").get<std::string>()).value_or(0),
          parse_integer(text("generation")).value_or(0), text("crc32c"), text("contentEncoding") == "gzip"};
}

std::string crc_text(uint32_t crc) {
  return base64(std::string{static_cast<char>(crc >> 24), static_cast<char>(crc >> 16),
                            static_cast<char>(crc >> 8), static_cast<char>(crc)});
}

// How many bytes a session holds, by the answer "Range: bytes=0-LAST".
int64_t bytes_stored(const HttpAnswer& answer) {
  const auto range = answer.headers.find("range");
  if (range == answer.headers.end()) return 0;
  return parse_integer(range->second.substr(range->second.find('-') + 1)).value_or(-1) + 1;
}

// Sends chunks until the answer is final. After a failure, the session says where to go on.
HttpAnswer send_chunks(const std::string& path, const std::string& session, int64_t size, ByteRanges bytes) {
  Backoff backoff;
  int64_t stored = 0;
  for (bool asking = false;;) {
    const int64_t length = asking ? 0 : std::min(kChunkBytes, size - stored);
    const std::string chunk = bytes(stored, length);
    const std::string range = length == 0 ? "*" : fmt::format("{}-{}", stored, stored + length - 1);
    HttpAnswer answer = call_once(
        {"PUT",
         session,
         {fmt::format("Content-Range: bytes {}/{}", range, size), "Content-Type: application/octet-stream"},
         chunk});
    if (answer.status != kResumeIncomplete) {
      if (!pause_after(answer, path, backoff)) return answer;
      asking = true;
      continue;
    }
    const int64_t before = std::exchange(stored, std::clamp<int64_t>(bytes_stored(answer), 0, size));
    if (stored > before) backoff = {};
    if (stored <= before && !asking && !backoff.pause(path, "the upload does not advance")) return answer;
    asking = false;
  }
}

}  // namespace

std::string normalized(const std::string& path) {
  const Location location(path);
  std::string name = std::filesystem::path("/" + location.name).lexically_normal();
  while (name.ends_with('/')) name.pop_back();
  return std::string(kRemotePrefix) + location.bucket + name;
}

std::optional<Object> find_object(const std::string& path) {
  if (Location(path).name.empty()) return std::nullopt;
  const HttpAnswer answer = call_patiently(path, {.url = object_url(path)});
  if (answer.status == kNotFound) return std::nullopt;
  return read_answer(path, "read", answer, [&](const Json& resource) { return object_of(path, resource); });
}

std::vector<Object> list_objects(const std::string& prefix, bool recursive, std::optional<int> limit) {
  const Location location(prefix);
  const std::string root = fmt::format("{}{}/", kRemotePrefix, location.bucket);
  const std::string url =
      fmt::format("{}?prefix={}&maxResults={}{}", objects_url(location), url_escaped(location.name),
                  limit.value_or(1000), recursive ? "" : "&delimiter=%2F");
  std::vector<Object> objects;
  std::string page;
  do {  // a page may be short, or empty, and still not the last
    const HttpAnswer answer =
        call_patiently(prefix, {.url = page.empty() ? url : url + "&pageToken=" + url_escaped(page)});
    if (answer.status == kNotFound) break;
    page = read_answer(prefix, "list", answer, [&](const Json& listing) {
      for (const Json& item : listing.value("items", Json::array()))
        objects.push_back(object_of(root + item.at("name").get<std::string>(), item));
      for (const Json& folder : listing.value("prefixes", Json::array()))
        objects.push_back({root + folder.get<std::string>()});
      return listing.value("nextPageToken", std::string());
    });
  } while (!page.empty() && std::ssize(objects) < limit.value_or(INT_MAX));
  return objects;
}

std::string read_object(const Object& object, int64_t offset, int64_t size) {
  if (object.transcoded)
    throw IoError(object.path +
                  ": is stored with Content-Encoding: gzip; upload it again without compression");
  const std::string url =
      fmt::format("{}?alt=media&generation={}", object_url(object.path, "/download"), object.generation);
  for (Backoff backoff; size > 0;) {
    HttpAnswer answer = call_patiently(
        object.path, {.url = url, .headers = {fmt::format("Range: bytes={}-{}", offset, offset + size - 1)}});
    if (answer.status == kNotFound)
      throw IoError(object.path + ": was replaced or removed while in use; start again");
    if (!answer.ok()) fail_storage(object.path, "read", answer);
    if (answer.status == 200 && std::ssize(answer.body) == object.size)
      answer.body = answer.body.substr(offset, size);
    const bool checkable = size == object.size && !object.crc32c.empty();
    if (std::ssize(answer.body) == size && (!checkable || crc_text(crc32c(answer.body)) == object.crc32c))
      return std::move(answer.body);
    if (backoff.attempts() == 3 || !backoff.pause(object.path, "it arrived damaged"))
      throw IoError(object.path + ": keeps arriving damaged; check the network and any proxy");
  }
  return {};
}

std::optional<Object> upload_object(const std::string& path, int64_t size, ByteRanges bytes,
                                    int64_t replaced) {
  uint32_t crc = 0;
  for (int64_t at = 0; at < size; at += kChunkBytes)
    crc = crc32c(bytes(at, std::min(kChunkBytes, size - at)), crc);
  const Location location(path);
  if (to_utf8(path) != path)
    throw IoError(path + ": Cloud Storage takes only names in UTF-8; choose another");
  // With the checksum, the service refuses to finish an object whose bytes differ.
  const std::string resource = dump_json({{"name", location.name}, {"crc32c", crc_text(crc)}});
  const HttpCall begin = {
      "POST",
      fmt::format("{}?uploadType=resumable&ifGenerationMatch={}", objects_url(location, "/upload"), replaced),
      {"Content-Type: application/json", fmt::format("X-Upload-Content-Length: {}", size)},
      resource};
  for (int session = 1;; ++session) {
    HttpAnswer answer = call_patiently(path, begin);
    const bool begun = answer.ok() && answer.headers.contains("location");
    if (begun) answer = send_chunks(path, answer.headers["location"], size, bytes);
    if (answer.status == kPreconditionFailed) {
      // What is there may be our own upload, whose answer was lost.
      const std::optional<Object> there = session > 1 ? find_object(path) : std::nullopt;
      return there && there->size == size && there->crc32c == crc_text(crc) ? there : std::nullopt;
    }
    // The session has expired, or a chunk was damaged on the way.
    if (begun && session < 4 &&
        (answer.status == kNotFound || answer.status == kGone || answer.status == 400))
      continue;
    Object stored =
        read_answer(path, "write", answer, [&](const Json& made) { return object_of(path, made); });
    if (stored.size != size || stored.crc32c != crc_text(crc))
      throw IoError(path + ": was stored with other bytes than were sent; check the network and any proxy");
    return stored;
  }
}

std::optional<Object> upload_object(const std::string& path, const std::string& bytes, int64_t replaced) {
  return upload_object(
      path, std::ssize(bytes), [&](int64_t at, int64_t size) { return bytes.substr(at, size); }, replaced);
}

void remove_object(const Object& object) {
  const HttpAnswer answer = call_patiently(
      object.path,
      {"DELETE", fmt::format("{}?ifGenerationMatch={}", object_url(object.path), object.generation)});
  if (!answer.ok() && answer.status != kNotFound && answer.status != kPreconditionFailed)
    fail_storage(object.path, "remove", answer);
}

}  // namespace resnet::cloud
