#include "serve/http/http_server.h"

#include <sys/socket.h>

#include <algorithm>

#include "core/notice.h"

namespace resnet::serve {
namespace {

using namespace std::chrono_literals;

constexpr int64_t kMostLeaving = 256;

}  // namespace

HttpServer::HttpServer(const Options& options, HttpHandler& handler, int64_t descriptors,
                       std::string_view port_flag)
    : limits_(options.limits),
      handler_(handler),
      most_leaving_(std::min(kMostLeaving, descriptors / 4)),
      most_staying_(std::min<int64_t>(limits_.max_connections, descriptors - most_leaving_)),
      buffered_(std::max(limits_.max_buffered_bytes, limits_.max_body_bytes)),
      tls_(options.tls_key_file.empty() ? nullptr : load_tls(options)),
      listener_(std::make_unique<Listener>(options, options.rest_api_port, port_flag)),
      port_(listener_->port()) {
  if (most_staying_ < limits_.max_connections)
    notice("The limit on open files lowers --max_connections to {}; see `ulimit -n`.", most_staying_);
  acceptor_ = std::thread(in_current_context([this] { accept_until_stopped(); }));
}

HttpServer::~HttpServer() {
  stopping_ = true;
  acceptor_.join();
}

void HttpServer::accept_until_stopped() {
  while (!stopping_) accept_one(100ms);
  // Those that the system has already taken in have been promised an answer too.
  for (int left = SOMAXCONN; left > 0 && accept_one(0ms);) --left;
  listener_.reset();
  for (Client& client : clients_) client.connection->dismiss();
  for (Client& client : clients_) client.thread.join();
  clients_.clear();
}

bool HttpServer::accept_one(std::chrono::milliseconds patience) {
  reap();
  if (std::ssize(clients_) >= most_staying_ + most_leaving_) {
    std::this_thread::sleep_for(1ms);
    return false;
  }
  try {
    const std::optional<int> socket = listener_->accept(patience);
    if (!socket) return false;
    auto connection = std::make_unique<Connection>(*socket, tls_.get());
    const bool admitted = make_room();
    if (!admitted) connection->dismiss();
    std::list<Client> added(1);
    Client& client = added.front();
    client.connection = std::move(connection);
    if (admitted) client.idle_since = Clock::now();
    client.thread =
        std::thread(in_current_context([this, &client, admitted] { converse(client, admitted); }));
    clients_.splice(clients_.end(), added);
  } catch (const std::exception& error) {
    notice("A connection was dropped: {}; lower --max_connections.", error.what());
  }
  return true;
}

// At the limit, the connection that has been idle longest gives way.
bool HttpServer::make_room() {
  int staying = 0;
  Client* idlest = nullptr;
  Deadline earliest = Deadline::max();
  for (Client& client : clients_) {
    if (client.done || client.connection->dismissed()) continue;
    ++staying;
    if (const Deadline since = client.idle_since; since < earliest && !client.connection->has_unread()) {
      earliest = since;
      idlest = &client;
    }
  }
  if (staying < most_staying_) return true;
  if (idlest != nullptr) idlest->connection->evict();
  return idlest != nullptr;
}

void HttpServer::converse(Client& client, bool admitted) {
  try {
    HttpSession session(*client.connection, handler_, limits_, buffered_);
    if (!admitted) session.close_with(handler_.reject(503, "all --max_connections are busy; try again soon"));
    for (bool open = admitted; open;) {
      open = session.await_request();
      client.idle_since = Deadline::max();
      open = open && session.serve_request();
      client.idle_since = Clock::now();
    }
  } catch (const std::exception& error) {
    notice("A connection was dropped: {}.", error.what());
  }
  client.connection->hang_up();
  client.done = true;
}

void HttpServer::reap() {
  clients_.remove_if([](Client& client) {
    if (!client.done) return false;
    client.thread.join();
    return true;
  });
}

}  // namespace resnet::serve
