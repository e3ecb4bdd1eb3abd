#include "serve/http_server.h"

#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>

#include "core/notice.h"

namespace resnet::serve {
namespace {

using namespace std::chrono_literals;

// Connections beyond the limit that are being turned away or dismissed.
constexpr int kLeaving = 256;

void allow_all_descriptors() {
  rlimit limit = {};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

HttpServer::HttpServer(const Options& options, HttpHandler& handler)
    : limits_(options.limits),
      handler_(handler),
      buffered_(std::max(limits_.max_buffered_bytes, limits_.max_body_bytes)),
      listener_(std::make_unique<Listener>(options)) {
  allow_all_descriptors();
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
  if (std::ssize(clients_) >= limits_.max_connections + kLeaving) {
    std::this_thread::sleep_for(patience);
    return false;
  }
  try {
    std::unique_ptr<Connection> connection = listener_->accept(patience);
    if (!connection) return false;
    const bool admitted = make_room();
    if (!admitted) connection->dismiss();
    std::list<Client> added(1);
    Client& client = added.front();
    client.connection = std::move(connection);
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
    if (const Deadline since = client.idle_since; since < earliest) {
      earliest = since;
      idlest = &client;
    }
  }
  if (staying < limits_.max_connections) return true;
  if (idlest != nullptr) idlest->connection->dismiss();
  return idlest != nullptr;
}

void HttpServer::converse(Client& client, bool admitted) {
  try {
    HttpSession session(*client.connection, handler_, limits_, buffered_);
    if (!admitted) session.close_with(handler_.reject(503, "all --max_connections are busy; try again soon"));
    for (bool open = admitted; open;) {
      client.idle_since = std::chrono::steady_clock::now();
      open = session.await_request();
      client.idle_since = Deadline::max();
      open = open && session.serve_request();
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
