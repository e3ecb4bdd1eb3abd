#include <gmock/gmock.h>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/write.hpp>

#include "serve/http/http_server.h"
#include "serve/http/request_reader.h"

namespace resnet::serve {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::StartsWith;

class Echo : public HttpHandler {
 public:
  std::optional<HttpResponse> screen(const HttpRequest& request) override {
    if (request.target == "/private") return reject(401, "no token");
    return std::nullopt;
  }
  HttpResponse answer(HttpRequest request, Budget::Share& /*memory*/) override {
    return {.body = request.method + " " + request.target + " " + request.body};
  }
  HttpResponse reject(int status, std::string_view cause) override { return {status, std::string(cause)}; }
};

/// All that a server writes to a client that sends `requests` and no more.
std::string replies_to(std::string_view requests, const Limits& limits = {}) {
  constexpr int kDescriptors = 2000;
  const Options options = {.rest_api_port = 0, .limits = limits};
  Echo echo;
  const HttpServer server(options, echo, kDescriptors);
  namespace asio = boost::asio;
  asio::io_context events;
  asio::ip::tcp::socket client(events);
  client.connect({asio::ip::address_v4::loopback(), static_cast<uint16_t>(server.port())});
  asio::write(client, asio::buffer(requests));
  client.shutdown(asio::socket_base::shutdown_send);
  std::string replies;
  boost::system::error_code end;
  asio::read(client, asio::dynamic_buffer(replies), end);
  EXPECT_EQ(end, asio::error::eof);
  return replies;
}

TEST(HttpServer, AnswersRequestsInTurnWithPlainOrChunkedBodies) {
  const std::string replies = replies_to(
      "POST /a HTTP/1.1\r\nContent-Length: 3\r\n\r\none"
      "POST /b HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nt\r\n2\r\nwo\r\n0\r\n\r\n");
  EXPECT_THAT(replies, StartsWith("HTTP/1.1 200 OK\r\n"));
  EXPECT_THAT(replies, HasSubstr("\r\n\r\nPOST /a oneHTTP/1.1 200 OK\r\n"));
  EXPECT_THAT(replies, EndsWith("\r\n\r\nPOST /b two"));
}

TEST(HttpServer, HeadGivesTheLengthOfGetWithoutItsBody) {
  const std::string reply = replies_to("HEAD /a HTTP/1.1\r\n\r\n");
  EXPECT_THAT(reply, HasSubstr("Content-Length: 7\r\n"));
  EXPECT_THAT(reply, EndsWith("\r\n\r\n"));
}

TEST(HttpServer, ARefusalHasItsStatusAndEndsTheConnection) {
  const Limits limits = {.max_body_bytes = 8, .max_header_bytes = 100};
  const std::pair<std::string, std::string> cases[] = {
      {"not HTTP\r\n\r\n", "400"},
      {"POST /private HTTP/1.1\r\nContent-Length: 999\r\n\r\n", "401"},
      {"POST / HTTP/1.1\r\nContent-Length: 9\r\n\r\n", "413"},
      {"POST / HTTP/1.1\r\nContent-Encoding: br\r\nContent-Length: 1\r\n\r\nx", "415"},
      {"GET / HTTP/1.1\r\nCookie: " + std::string(100, 'x') + "\r\n\r\n", "431"},
  };
  for (const auto& [request, status] : cases) {
    const std::string reply = replies_to(request + "GET /next HTTP/1.1\r\n\r\n", limits);
    EXPECT_THAT(reply, StartsWith("HTTP/1.1 " + status)) << request;
    EXPECT_THAT(reply, HasSubstr("Connection: close\r\n")) << request;
    EXPECT_THAT(reply, testing::Not(HasSubstr("/next"))) << request;
  }
}

TEST(RequestReader, ABodyCountsAsItArrivesInAnyPieces) {
  const Limits limits;
  Budget buffered(4);
  RequestReader reader(limits, buffered);
  std::string unread;
  for (const char byte : std::string_view("POST / HTTP/1.1\r\nContent-Length: 5\r\n\r")) {
    unread += byte;
    EXPECT_FALSE(reader.read_headers(unread));
  }
  EXPECT_TRUE(reader.read_headers(unread += "\n123"));
  EXPECT_FALSE(reader.read_body(unread));
  EXPECT_EQ(buffered.used(), 3);
  EXPECT_THAT([&] { reader.read_body(unread += "45"); },
              testing::Throws<Rejection>(testing::Field(&Rejection::status, 429)));
}

}  // namespace
}  // namespace resnet::serve
