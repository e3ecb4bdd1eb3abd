#pragma once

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
  /// Each connection takes two of the `descriptors`.
  explicit GrpcConnections(int64_t descriptors);
  ~GrpcConnections();
  GrpcConnections(const GrpcConnections&) = delete;
  GrpcConnections& operator=(const GrpcConnections&) = delete;

  /// Watches a socket that is about to be handed to gRPC. At the limit, the connection that has been silent
  /// longest gives way. False if all have calls in hand. For one thread, as is the next.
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
  struct Watched {
    int socket = -1;  ///< our own copy, since gRPC closes its one unannounced
    int64_t port = 0;
  };
  bool evict_idlest();

  const int64_t limit_;
  std::list<Watched> watched_;
  std::mutex mutex_;
  std::multiset<int64_t> busy_ports_;
};

}  // namespace resnet::serve
