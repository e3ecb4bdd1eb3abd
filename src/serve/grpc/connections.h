#pragma once

#include <sys/types.h>

#include <cstdint>
#include <list>
#include <mutex>
#include <set>
#include <string_view>

namespace resnet::serve {

/// Bounds gRPC's connections, which its library does not. Out of descriptors, that would stop listening for
/// good.
class GrpcConnections {
 public:
  /// Each connection takes two of the `descriptors`, or one while it is leaving.
  explicit GrpcConnections(int64_t descriptors);
  ~GrpcConnections();
  GrpcConnections(const GrpcConnections&) = delete;
  GrpcConnections& operator=(const GrpcConnections&) = delete;

  /// False while gRPC has yet to close too many of the connections that have ended. It does so on its own
  /// threads, which a burst of clients outruns. For one thread, as are the next two.
  bool can_accept();
  /// Watches a socket that is about to be handed to gRPC. At the limit, the connection that has been silent
  /// longest gives way. False if all have calls in hand.
  bool admit(int socket);
  void forget_closed();

  /// While it lives, its client's connection does not give way. Safe from any thread.
  class Call {
   public:
    /// `peer` is such as "ipv4:127.0.0.1:50412".
    Call(GrpcConnections& connections, std::string_view peer);
    ~Call();
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;

   private:
    GrpcConnections& connections_;
    std::multiset<int64_t>::iterator entry_;
  };

 private:
  /// gRPC's descriptor. Once closed, its number may be given to another file.
  struct HandedOver {
    int socket = -1;
    ino_t inode = 0;
  };
  struct Watched {
    int socket = -1;  ///< our own copy, since gRPC closes its one unannounced
    int64_t port = 0;
    HandedOver handed_over;
  };
  bool evict_idlest();
  void let_go(std::list<Watched>::iterator connection);

  const int64_t most_leaving_;
  const int64_t limit_;
  std::list<Watched> watched_;
  std::list<HandedOver> leaving_;
  std::mutex mutex_;
  std::multiset<int64_t> busy_ports_;
};

}  // namespace resnet::serve
