#include "serve/grpc/connections.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "io/text.h"

namespace resnet::serve {
namespace {

// The port lies at the same place in the addresses of IPv4 and IPv6.
int64_t peer_port(int socket) {
  sockaddr_in6 address = {};
  socklen_t size = sizeof address;
  getpeername(socket, reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin6_port);
}

int64_t silent_milliseconds(int socket) {
  tcp_info info = {};
  socklen_t size = sizeof info;
  getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size);
  return info.tcpi_last_data_recv;
}

// 0 if the descriptor is closed.
ino_t inode_of(int descriptor) {
  struct stat status = {};
  fstat(descriptor, &status);
  return status.st_ino;
}

}  // namespace

GrpcConnections::GrpcConnections(int64_t descriptors)
    : most_leaving_(std::max<int64_t>(descriptors / 4, 1)),
      limit_(std::max<int64_t>((descriptors - most_leaving_) / 2, 1)) {}

GrpcConnections::~GrpcConnections() {
  for (const Watched& connection : watched_) close(connection.socket);
}

bool GrpcConnections::can_accept() {
  std::erase_if(leaving_, [](const HandedOver& left) { return inode_of(left.socket) != left.inode; });
  return std::ssize(leaving_) < most_leaving_;
}

bool GrpcConnections::admit(int socket) {
  if (std::ssize(watched_) >= limit_) forget_closed();
  if (std::ssize(watched_) >= limit_ && !evict_idlest()) return false;
  const int copy = fcntl(socket, F_DUPFD_CLOEXEC, 0);
  if (copy < 0) return false;
  watched_.push_back({copy, peer_port(socket), {socket, inode_of(socket)}});
  return true;
}

void GrpcConnections::forget_closed() {
  std::vector<pollfd> events;
  events.reserve(watched_.size());
  for (const Watched& connection : watched_) events.push_back({connection.socket, POLLRDHUP});
  if (poll(events.data(), events.size(), 0) <= 0) return;
  auto connection = watched_.begin();
  for (const pollfd& event : events) {
    const auto polled = connection++;
    if (event.revents != 0) let_go(polled);
  }
}

bool GrpcConnections::evict_idlest() {
  const std::scoped_lock lock(mutex_);
  auto idlest = watched_.end();
  int64_t longest_silence = -1;
  for (auto connection = watched_.begin(); connection != watched_.end(); ++connection) {
    if (busy_ports_.contains(connection->port)) continue;
    if (const int64_t silence = silent_milliseconds(connection->socket); silence > longest_silence) {
      longest_silence = silence;
      idlest = connection;
    }
  }
  if (idlest == watched_.end()) return false;
  shutdown(idlest->socket, SHUT_RDWR);
  let_go(idlest);
  return true;
}

void GrpcConnections::let_go(std::list<Watched>::iterator connection) {
  close(connection->socket);
  leaving_.push_back(connection->handed_over);
  watched_.erase(connection);
}

GrpcConnections::Call::Call(GrpcConnections& connections, std::string_view peer) : connections_(connections) {
  const int64_t port = parse_integer(peer.substr(peer.rfind(':') + 1)).value_or(0);
  const std::scoped_lock lock(connections_.mutex_);
  entry_ = connections_.busy_ports_.insert(port);
}

GrpcConnections::Call::~Call() {
  const std::scoped_lock lock(connections_.mutex_);
  connections_.busy_ports_.erase(entry_);
}

}  // namespace resnet::serve
