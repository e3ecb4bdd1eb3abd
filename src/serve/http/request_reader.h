#pragma once

#include <boost/beast/http/buffer_body.hpp>
#include <boost/beast/http/parser.hpp>

#include "serve/http/http.h"
#include "serve/options.h"

namespace resnet::serve {

/// Why a request is turned away, and its connection closed.
struct Rejection {
  int status = 400;
  std::string cause;
};

/// Makes one request of the bytes that arrive, within the limits. Its calls throw Rejection.
class RequestReader {
 public:
  /// A body counts in `buffered` as it arrives, so that claiming a length takes nothing from other clients.
  RequestReader(const Limits& limits, Budget& buffered);

  /// Each takes what it can from the start of `unread`, and returns whether its part is complete.
  bool read_headers(std::string& unread);
  bool read_body(std::string& unread);

  bool has_headers() const { return parser_.is_header_done(); }

  /// These need the headers.
  const HttpRequest& request() const { return request_; }
  void require_acceptable_body() const;
  bool awaits_permission() const;
  bool keep_alive() const { return parser_.keep_alive(); }

  /// Inflates the body, which may take long.
  HttpRequest finish();
  Budget::Share& memory() { return memory_; }

 private:
  std::string header(boost::beast::http::field name) const { return std::string(parser_.get()[name]); }
  bool advance(std::string& unread);
  bool is_compressed() const;
  void hold(int64_t bytes);
  void require_allowed(uint64_t body_bytes) const;
  [[noreturn]] void reject_headers() const;

  const Limits& limits_;
  Budget::Share memory_;
  boost::beast::http::request_parser<boost::beast::http::buffer_body> parser_;
  size_t taken_ = 0;
  HttpRequest request_;
};

}  // namespace resnet::serve
