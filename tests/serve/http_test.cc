#include "serve/http/http.h"

#include <gmock/gmock.h>
#include <sys/socket.h>
#include <unistd.h>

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
  HttpResponse answer(HttpRequest request) override {
    return {.body = request.method + " " + request.target + " " + request.body};
  }
  HttpResponse reject(int status, std::string_view cause) override { return {status, std::string(cause)}; }
};

/// All that a session writes to a client that sends `requests` and no more.
std::string replies_to(std::string_view requests, const Limits& limits = {}) {
  int ends[2] = {};
  EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
  const auto [client, server] = ends;
  EXPECT_EQ(write(client, requests.data(), requests.size()), std::ssize(requests));
  shutdown(client, SHUT_WR);

  Connection connection(server, /*tls=*/nullptr);
  Budget buffered(limits.max_buffered_bytes);
  Echo echo;
  HttpSession session(connection, echo, limits, buffered);
  for (bool open = true; open;) open = session.await_request() && session.serve_request();
  EXPECT_EQ(buffered.used(), 0);

  std::string replies(4096, '\0');
  replies.resize(std::max<ssize_t>(read(client, replies.data(), replies.size()), 0));
  close(client);
  return replies;
}

TEST(HttpSession, AnswersRequestsInTurnWithPlainOrChunkedBodies) {
  const std::string replies = replies_to(
      "POST /a HTTP/1.1\r\nContent-Length: 3\r\n\r\none"
      "POST /b HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nt\r\n2\r\nwo\r\n0\r\n\r\n");
  EXPECT_THAT(replies, StartsWith("HTTP/1.1 200 OK\r\n"));
  EXPECT_THAT(replies, HasSubstr("\r\n\r\nPOST /a oneHTTP/1.1 200 OK\r\n"));
  EXPECT_THAT(replies, EndsWith("\r\n\r\nPOST /b two"));
}

TEST(HttpSession, HeadGivesTheLengthOfGetWithoutItsBody) {
  const std::string reply = replies_to("HEAD /a HTTP/1.1\r\n\r\n");
  EXPECT_THAT(reply, HasSubstr("Content-Length: 7\r\n"));
  EXPECT_THAT(reply, EndsWith("\r\n\r\n"));
}

TEST(HttpSession, ARefusalHasItsStatusAndEndsTheConnection) {
  const Limits limits = {.max_body_bytes = 8, .max_buffered_bytes = 4, .max_header_bytes = 100};
  const std::pair<std::string, std::string> cases[] = {
      {"not HTTP\r\n\r\n", "400"},
      {"POST /private HTTP/1.1\r\nContent-Length: 999\r\n\r\n", "401"},
      {"POST / HTTP/1.1\r\nContent-Length: 9\r\n\r\n", "413"},
      {"POST / HTTP/1.1\r\nContent-Encoding: br\r\nContent-Length: 1\r\n\r\nx", "415"},
      {"POST / HTTP/1.1\r\nContent-Length: 5\r\n\r\n12345", "429"},
      {"GET / HTTP/1.1\r\nCookie: " + std::string(100, 'x') + "\r\n\r\n", "431"},
  };
  for (const auto& [request, status] : cases) {
    const std::string reply = replies_to(request + "GET /next HTTP/1.1\r\n\r\n", limits);
    EXPECT_THAT(reply, StartsWith("HTTP/1.1 " + status)) << request;
    EXPECT_THAT(reply, HasSubstr("Connection: close\r\n")) << request;
    EXPECT_THAT(reply, testing::Not(HasSubstr("/next"))) << request;
  }
}

}  // namespace
}  // namespace resnet::serve
