#include "serve/http/http_server.h"

#include <algorithm>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/http/status.hpp>
#include <list>

#include "core/notice.h"
#include "serve/deadline.h"
#include "serve/http/request_reader.h"
#include "serve/listener.h"
#include "serve/workers.h"

namespace resnet::serve {
namespace {

// Room for connections beyond the limit, which are being turned away.
constexpr int64_t kMostLeaving = 256;
constexpr double kLingerSeconds = 2;
constexpr size_t kLeastRead = 1 << 12, kMostRead = 1 << 18;

std::string head_of(const HttpResponse& response, bool keep_alive) {
  namespace http = boost::beast::http;
  std::string head = fmt::format(
      "HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nX-Content-Type-Options: "
      "nosniff\r\nConnection: {}\r\n",
      response.status, std::string(http::obsolete_reason(http::int_to_status(response.status))),
      response.content_type, response.body.size(), keep_alive ? "keep-alive" : "close");
  for (const std::string& line : response.headers) head += line + "\r\n";
  return head + "\r\n";
}

}  // namespace

struct HttpServer::State {
  const Limits& limits;
  HttpHandler& handler;
  const int64_t most_staying;
  std::optional<asio::ssl::context> tls;
  Listener listener;
  Budget buffered{limits.buffered_bytes()};
  std::atomic<int64_t> open = 0, staying = 0;
  std::list<Session*> idle;  // the longest first
  bool stopping = false;
  Workers workers{limits};
};

// One connection. It lives as long as something is pending on it.
class HttpServer::Session : public std::enable_shared_from_this<Session> {
 public:
  Session(State& server, Socket socket) : server_(server), socket_(std::move(socket)) { ++server_.open; }
  ~Session() {
    leave();
    --server_.open;
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  // At the limit, the connection that has been idle longest gives way.
  void start() {
    if (server_.staying == server_.most_staying) {
      const auto idlest = std::ranges::find_if(server_.idle, &Session::is_silent);
      if (idlest != server_.idle.end()) (*idlest)->close();
    }
    stays_ = server_.staying < server_.most_staying;
    if (stays_) ++server_.staying;
    become_idle();
    socket_.async_wait(Socket::wait_read,
                       [self = shared_from_this()](ErrorCode error) { self->greet(error); });
  }

  bool is_silent() const {
    ErrorCode error;
    return socket_.available(error) == 0;
  }

  void close() {
    leave();
    socket_.close();
  }

 private:
  using Step = void (Session::*)(ErrorCode);

  auto then(Step step) {
    return [self = shared_from_this(), step](ErrorCode error, size_t /*bytes*/ = 0) { (*self.*step)(error); };
  }

  void allow(double seconds) {
    deadline_ = deadline_in(seconds);
    cancel_at(deadline_);
  }
  bool is_late() const { return Clock::now() >= deadline_; }

  // It repeats, since between two parts of a long write there is nothing to cancel.
  void cancel_at(Deadline time) {
    timer_.expires_at(time);
    timer_.async_wait([session = weak_from_this()](ErrorCode error) {
      const std::shared_ptr<Session> self = session.lock();
      if (error || !self || !self->is_late()) return;
      self->socket_.cancel(error);  // NOLINT(bugprone-unused-return-value): it is `error`
      self->cancel_at(deadline_in(kLingerSeconds));
    });
  }

  void become_idle() {
    allow(stays_ ? server_.limits.idle_timeout : kLingerSeconds);
    if (stays_) place_ = server_.idle.insert(server_.idle.end(), this);
  }
  void become_busy() {
    if (place_) server_.idle.erase(*place_);
    place_.reset();
  }
  void leave() {
    become_busy();
    if (std::exchange(stays_, false)) --server_.staying;
  }

  void receive(size_t most, Step step) {
    const size_t held = unread_.size();
    unread_.resize(held + most);
    const auto received = [this, held, next = then(step)](ErrorCode error, size_t bytes) {
      unread_.resize(held + bytes);
      next(error);
    };
    const auto room = asio::buffer(&unread_[held], most);
    tls_ ? tls_->async_read_some(room, received) : socket_.async_read_some(room, received);
  }

  void send(std::string head, std::string body, Step step) {
    head_ = std::move(head);
    body_ = std::move(body);
    const std::array<asio::const_buffer, 2> parts = {asio::buffer(head_), asio::buffer(body_)};
    tls_ ? asio::async_write(*tls_, parts, then(step)) : asio::async_write(socket_, parts, then(step));
  }

  // TLS's buffers are large, so a client gets them only once it speaks.
  void greet(ErrorCode error) {
    if (error || !server_.tls) return begin_request(error);
    become_busy();
    allow(stays_ ? server_.limits.request_timeout : kLingerSeconds);
    tls_ = std::make_unique<asio::ssl::stream<Socket&>>(socket_, *server_.tls);
    tls_->async_handshake(asio::ssl::stream_base::server, then(&Session::begin_request));
  }

  void begin_request(ErrorCode error) {
    if (error) return;
    if (!stays_) return reply(server_.handler.reject(503, "all --max_connections are busy; try again soon"));
    become_busy();
    allow(server_.limits.request_timeout);
    reader_ = std::make_unique<RequestReader>(server_.limits, server_.buffered);
    read_on({});
  }

  void read_on(ErrorCode error) try {
    if (is_late()) {
      throw Rejection{408, fmt::format("the request did not arrive within the {} s of --request_timeout",
                                       server_.limits.request_timeout)};
    }
    if (error) return;
    if (!reader_->has_headers() && reader_->read_headers(unread_)) {
      if (auto refusal = server_.handler.screen(reader_->request())) return reply(std::move(*refusal));
      reader_->require_acceptable_body();
      if (reader_->awaits_permission()) return send("HTTP/1.1 100 Continue\r\n\r\n", "", &Session::read_on);
    }
    if (reader_->has_headers() && reader_->read_body(unread_)) return hand_to_worker();
    // The buffer is not in the budget, so it grows only with the body that is.
    receive(std::clamp(reader_->request().body.size(), kLeastRead, kMostRead), &Session::read_on);
  } catch (const Rejection& rejection) {
    reader_.reset();
    reply(server_.handler.reject(rejection.status, rejection.cause));
  }

  void hand_to_worker() {
    deadline_ = kNoDeadline;
    unread_.shrink_to_fit();
    server_.workers.run([self = shared_from_this(),
                         pending = asio::make_work_guard(server_.listener.events())]() mutable {
      std::function<void()> finish = self->answer();
      asio::post(pending.get_executor(), [self = std::move(self), finish = std::move(finish)] { finish(); });
    });
  }

  // On a worker. Returns what is left for the sockets' thread to do.
  std::function<void()> answer() try {
    HttpRequest request = reader_->finish();
    const bool with_body = request.method != "HEAD";
    if (!with_body) request.method = "GET";
    HttpResponse response = server_.handler.answer(std::move(request), reader_->memory());
    reader_->memory().keep_at_most(std::ssize(response.body));
    return [this, with_body, response = std::move(response)]() mutable {
      reply(std::move(response), reader_->keep_alive() && !server_.stopping, with_body);
    };
  } catch (const Rejection& rejection) {
    return [this, rejection] { reply(server_.handler.reject(rejection.status, rejection.cause)); };
  }

  void reply(HttpResponse response, bool keep_alive = false, bool with_body = true) {
    become_busy();
    allow(server_.limits.request_timeout);
    std::string head = head_of(response, keep_alive);
    send(std::move(head), with_body ? std::move(response.body) : "",
         keep_alive ? &Session::await_request : &Session::hang_up);
  }

  void forget_request() {
    reader_.reset();
    std::string().swap(body_);
  }

  void await_request(ErrorCode error) {
    forget_request();
    if (error || !unread_.empty()) return begin_request(error);
    if (server_.stopping && is_silent()) return;
    become_idle();
    receive(1, &Session::begin_request);
  }

  void hang_up(ErrorCode error) {
    if (error) return;
    forget_request();
    leave();
    allow(kLingerSeconds);
    tls_ ? tls_->async_shutdown(then(&Session::linger)) : linger({});
  }

  // Closing on what the client is still sending would destroy our reply.
  void linger(ErrorCode error) {
    tls_.reset();
    socket_.shutdown(Socket::shutdown_send, error);  // NOLINT(bugprone-unused-return-value): it is `error`
    discard(error);
  }
  void discard(ErrorCode error) {
    unread_.clear();
    if (!error && !is_late()) receive(4 * kLeastRead, &Session::discard);
  }

  State& server_;
  Socket socket_;
  std::unique_ptr<asio::ssl::stream<Socket&>> tls_;
  asio::steady_timer timer_{server_.listener.events()};
  Deadline deadline_ = kNoDeadline;
  bool stays_ = false;                                  // it is one of --max_connections
  std::optional<std::list<Session*>::iterator> place_;  // among the idle
  std::string unread_, head_, body_;
  std::unique_ptr<RequestReader> reader_;
};

HttpServer::HttpServer(const Options& options, HttpHandler& handler, int64_t descriptors,
                       std::string_view port_flag) {
  const int64_t most_leaving = std::min(kMostLeaving, descriptors / 4);
  const int64_t most_staying = std::min<int64_t>(options.limits.max_connections, descriptors - most_leaving);
  state_.reset(new State{options.limits, handler, most_staying,
                         options.tls_key_file.empty() ? std::nullopt : std::optional(load_tls(options)),
                         Listener(options, options.rest_api_port, port_flag)});
  if (most_staying < options.limits.max_connections)
    notice("The limit on open files lowers --max_connections to {}; see `ulimit -n`.", most_staying);
  State& state = *state_;
  port_ = state.listener.acceptor().local_endpoint().port();
  state.listener.start(
      {.has_room = [=, &state] { return state.open < most_staying + most_leaving; },
       .take = [&](Socket socket) { std::make_shared<Session>(state, std::move(socket))->start(); },
       .on_closed =
           [&] {
             state.stopping = true;
             for (Session* session : std::list(state.idle)) {
               if (session->is_silent()) session->close();
             }
           }});
}

HttpServer::~HttpServer() { state_->listener.stop(); }

}  // namespace resnet::serve
