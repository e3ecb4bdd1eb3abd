#include "serve/http/request_reader.h"

#include <fmt/core.h>

#include "io/inflate.h"
#include "io/text.h"
#include "resnet/error.h"

namespace resnet::serve {

namespace http = boost::beast::http;

RequestReader::RequestReader(const Limits& limits, Budget& buffered) : limits_(limits), memory_(buffered) {
  parser_.header_limit(limits_.max_header_bytes);
  parser_.body_limit(UINT64_MAX);
}

bool RequestReader::read_headers(std::string& unread) {
  while (!parser_.is_header_done()) {
    if (!advance(unread)) return false;
  }
  if (taken_ > static_cast<size_t>(limits_.max_header_bytes)) reject_headers();
  const auto& message = parser_.get();
  if (message.count(http::field::transfer_encoding) > 0 && !parser_.chunked())
    throw Rejection{400, "Malformed request: only the chunked transfer encoding is read"};
  request_ = {std::string(message.method_string()),
              std::string(message.target()),
              header(http::field::authorization),
              header(http::field::content_type),
              header(http::field::host),
              header(http::field::origin),
              std::string(message[kJsonLengthHeader])};
  return true;
}

void RequestReader::require_acceptable_body() const {
  require_allowed(parser_.content_length().value_or(0));
  is_compressed();
}

bool RequestReader::awaits_permission() const {
  return !parser_.is_done() && boost::beast::iequals(header(http::field::expect), "100-continue");
}

bool RequestReader::read_body(std::string& unread) {
  std::string piece(parser_.is_done() ? 0 : unread.size(), '\0');
  for (bool goes_on = true; goes_on && !parser_.is_done();) {
    parser_.get().body() = {piece.data(), piece.size()};
    goes_on = advance(unread);
    const size_t size = piece.size() - parser_.get().body().size;
    require_allowed(request_.body.size() + size);
    hold(static_cast<int64_t>(size));
    request_.body.append(piece, 0, size);
  }
  return parser_.is_done();
}

HttpRequest RequestReader::finish() {
  if (!is_compressed()) return std::move(request_);
  try {
    const int64_t size = inflated_size(request_.body, limits_.max_body_bytes);
    require_allowed(size);
    hold(std::max<int64_t>(size - std::ssize(request_.body), 0));
    request_.body = inflate_bytes(request_.body, size);
    return std::move(request_);
  } catch (const Error& error) {
    throw Rejection{400, fmt::format("Malformed request: {}", error.what())};
  }
}

// False if the parser needs more.
bool RequestReader::advance(std::string& unread) {
  if (unread.empty()) return false;
  boost::beast::error_code error;
  const size_t used = parser_.put(boost::asio::const_buffer(unread.data(), unread.size()), error);
  unread.erase(0, used);
  taken_ += used;
  if (!error || error == http::error::need_buffer) return true;
  // Boost 1.74's parser sets no limit of its own on a chunk's header or the trailers.
  if (error == http::error::header_limit ||
      (error == http::error::need_more && std::ssize(unread) > limits_.max_header_bytes))
    reject_headers();
  if (error != http::error::need_more) throw Rejection{400, "Malformed request: " + error.message()};
  return false;
}

bool RequestReader::is_compressed() const {
  const std::string coding = lower_ascii(header(http::field::content_encoding));
  if (coding.empty() || coding == "identity") return false;
  if (coding == "gzip" || coding == "x-gzip" || coding == "deflate") return true;
  throw Rejection{415, "that Content-Encoding is not read; use gzip, deflate or none"};
}

void RequestReader::hold(int64_t bytes) {
  if (!memory_.try_add(bytes))
    throw Rejection{429, "the bodies and replies in hand have reached --max_buffered_bytes; try again soon"};
}

void RequestReader::require_allowed(uint64_t body_bytes) const {
  if (body_bytes > static_cast<uint64_t>(limits_.max_body_bytes))
    throw Rejection{413,
                    fmt::format("the body passes the {} bytes of --max_body_bytes", limits_.max_body_bytes)};
}

void RequestReader::reject_headers() const {
  throw Rejection{
      431, fmt::format("the headers pass the {} bytes of --max_header_bytes", limits_.max_header_bytes)};
}

}  // namespace resnet::serve
