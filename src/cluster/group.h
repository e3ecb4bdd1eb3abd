#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace resnet {

/// How long a call waits for the slowest rank before it throws Error.
enum class Patience {
  Limited,    ///< the group's timeout
  Unlimited,  ///< for work of any length, such as indexing data. A rank that dies or freezes still ends the
              ///< job
};

/// The processes that run one job. This base is a process alone.
/// Every rank must make the same collective calls in the same order, from one thread at a time.
class Group {
 public:
  virtual ~Group() = default;

  virtual int rank() const { return 0; }
  virtual int size() const { return 1; }
  bool leads() const { return rank() == 0; }
  /// Among the ranks on this host.
  virtual int local_rank() const { return 0; }
  virtual int local_size() const { return 1; }

  /// Collective: what each rank gave, by rank.
  virtual std::vector<std::string> gather(std::string_view mine, Patience /*patience*/) {
    return {std::string(mine)};
  }
  /// Collective: whether it is true on any rank.
  virtual bool any(bool mine) { return mine; }
  /// Collective: starts to replace `values` by their sums over the ranks. The result waits for that.
  virtual std::function<void()> start_sum(std::span<float> /*values*/) {
    return [] {};
  }

  /// A store that all ranks see. Not collective, and safe from any thread.
  virtual void put(const std::string& /*key*/, const std::string& /*value*/) {}
  virtual std::optional<std::string> get(const std::string& /*key*/, double /*wait_seconds*/) {
    return std::nullopt;
  }

  /// Collective: returns once every rank has come here.
  void meet() { gather({}, Patience::Unlimited); }
  /// Collective: rank 0's value.
  double from_leader(double mine);
  /// Collective: throws an Error that shows the differences, unless all ranks gave the same facts.
  void require_agreement(const std::map<std::string, std::string>& facts);
};

/// The group of this process alone.
Group& solo();

}  // namespace resnet
