#include "serve/http/http.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/beast/http/buffer_body.hpp>
#include <boost/beast/http/parser.hpp>

#include "io/inflate.h"
#include "io/text.h"
#include "resnet/error.h"

namespace resnet::serve {
namespace {

namespace http = boost::beast::http;

struct Rejection {
  int status;
  std::string cause;
};

constexpr size_t kPiece = 1 << 16;

}  // namespace

// One request. A body is counted as it arrives, so that claiming a length takes nothing from other clients.
class HttpSession::Reader {
 public:
  explicit Reader(HttpSession& session)
      : session_(session),
        limits_(session.limits_),
        deadline_(deadline_in(limits_.request_timeout)),
        share_(session.buffered_) {
    parser_.header_limit(limits_.max_header_bytes);
    parser_.body_limit(UINT64_MAX);
  }

  HttpRequest read_headers() {
    size_t size = 0;
    while (!parser_.is_header_done()) size += advance();
    if (size > static_cast<size_t>(limits_.max_header_bytes)) reject_headers();
    const auto& message = parser_.get();
    if (message.count(http::field::transfer_encoding) > 0 && !parser_.chunked())
      throw Rejection{400, "Malformed request: only the chunked transfer encoding is read"};
    return {std::string(message.method_string()),
            std::string(message.target()),
            header(http::field::authorization),
            header(http::field::content_type),
            header(http::field::host),
            header(http::field::origin)};
  }

  std::string read_body() {
    require_allowed(parser_.content_length().value_or(0));
    const bool compressed = is_compressed();
    if (!parser_.is_done() && boost::beast::iequals(header(http::field::expect), "100-continue"))
      session_.connection_.write("HTTP/1.1 100 Continue\r\n\r\n", deadline_);
    std::string body;
    for (std::string piece(parser_.is_done() ? 0 : kPiece, '\0'); !parser_.is_done();) {
      parser_.get().body() = {piece.data(), piece.size()};
      advance();
      const size_t size = piece.size() - parser_.get().body().size;
      require_allowed(body.size() + size);
      hold(static_cast<int64_t>(size));
      body.append(piece, 0, size);
    }
    if (compressed) return inflated(body);
    return body;
  }

  bool keep_alive() const { return parser_.keep_alive(); }

 private:
  std::string header(http::field name) const { return std::string(parser_.get()[name]); }

  bool is_compressed() const {
    const std::string coding = lower_ascii(header(http::field::content_encoding));
    if (coding.empty() || coding == "identity") return false;
    if (coding == "gzip" || coding == "x-gzip" || coding == "deflate") return true;
    throw Rejection{415, "that Content-Encoding is not read; use gzip, deflate or none"};
  }

  void hold(int64_t bytes) {
    if (!share_.try_add(bytes))
      throw Rejection{429, "the bodies in hand have reached --max_buffered_bytes; try again soon"};
  }

  std::string inflated(std::string_view body) {
    try {
      const int64_t size = inflated_size(body, limits_.max_body_bytes);
      require_allowed(size);
      hold(std::max<int64_t>(size - std::ssize(body), 0));
      return inflate_bytes(body, size);
    } catch (const Error& error) {
      throw Rejection{400, fmt::format("Malformed request: {}", error.what())};
    }
  }

  [[noreturn]] void reject_headers() const {
    throw Rejection{
        431, fmt::format("the headers pass the {} bytes of --max_header_bytes", limits_.max_header_bytes)};
  }

  void require_allowed(uint64_t body_bytes) const {
    if (body_bytes > static_cast<uint64_t>(limits_.max_body_bytes))
      throw Rejection{
          413, fmt::format("the body passes the {} bytes of --max_body_bytes", limits_.max_body_bytes)};
  }

  // Gives the parser what has arrived, or waits for more. Returns how much it took.
  size_t advance() {
    std::string& unread = session_.unread_;
    boost::beast::error_code error = http::error::need_more;
    const size_t used =
        unread.empty() ? 0 : parser_.put(boost::asio::const_buffer(unread.data(), unread.size()), error);
    unread.erase(0, used);
    if (!error || error == http::error::need_buffer) return used;
    // Boost 1.74's parser sets no limit of its own on a chunk's header or the trailers.
    if (error == http::error::header_limit ||
        (error == http::error::need_more && std::ssize(unread) > limits_.max_header_bytes))
      reject_headers();
    if (error != http::error::need_more) throw Rejection{400, "Malformed request: " + error.message()};
    const size_t held = unread.size();
    unread.resize(held + kPiece);
    unread.resize(held + session_.connection_.read_some(std::span(unread).subspan(held), deadline_));
    return used;
  }

  HttpSession& session_;
  const Limits& limits_;
  const Deadline deadline_;
  Budget::Share share_;
  http::request_parser<http::buffer_body> parser_;
};

bool HttpSession::await_request() {
  if (!unread_.empty()) return true;
  unread_.shrink_to_fit();
  return connection_.await_request(deadline_in(limits_.idle_timeout));
}

bool HttpSession::serve_request() {
  try {
    Reader reader(*this);
    HttpRequest request = reader.read_headers();
    if (const std::optional<HttpResponse> refusal = handler_.screen(request)) {
      close_with(*refusal);
      return false;
    }
    request.body = reader.read_body();
    const bool head = request.method == "HEAD";
    if (head) request.method = "GET";
    const HttpResponse response = handler_.answer(std::move(request));
    const bool keep_alive = reader.keep_alive() && !connection_.dismissed();
    send(response, keep_alive, !head);
    return keep_alive;
  } catch (const Rejection& rejection) {
    close_with(handler_.reject(rejection.status, rejection.cause));
  } catch (const Disconnected& end) {
    if (end.timed_out)
      close_with(
          handler_.reject(408, fmt::format("the request did not arrive within the {} s of --request_timeout",
                                           limits_.request_timeout)));
  }
  return false;
}

void HttpSession::close_with(const HttpResponse& response) {
  try {
    send(response, false);
    connection_.linger();
  } catch (const Disconnected&) {
    return;  // nobody is left to tell
  }
}

void HttpSession::send(const HttpResponse& response, bool keep_alive, bool with_body) {
  std::string text = fmt::format(
      "HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nX-Content-Type-Options: "
      "nosniff\r\nConnection: {}\r\n",
      response.status, std::string(http::obsolete_reason(http::int_to_status(response.status))),
      response.content_type, response.body.size(), keep_alive ? "keep-alive" : "close");
  for (const std::string& line : response.headers) text += line + "\r\n";
  text += "\r\n";
  if (with_body) text += response.body;
  connection_.write(text, deadline_in(limits_.request_timeout));
}

}  // namespace resnet::serve
