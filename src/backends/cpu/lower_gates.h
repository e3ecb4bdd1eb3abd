#pragma once

#include <set>

#include "backends/cpu/values.h"

namespace resnet::cpu {

/// Lowers what joins images [N, H, W, C] to one value for each image and channel, or for each channel: the
/// means and gates of squeeze-and-excitation, their gradients, and the gradients of biases.
class GateLowering {
 public:
  GateLowering(const Graph& graph, Plan& plan, Values& values);

  /// False if the node is none of these.
  bool lower(const Node& node);

 private:
  const Shape& shape(ValueId id) const { return graph_.type(id).shape; }
  bool is_per_image(ValueId id, ValueId images) const;
  bool sums_each_image(const Node& node) const;

  bool lower_product(const Node& node);
  bool lower_sum(const Node& node);
  bool postpone_broadcast(const Node& node);
  bool join_broadcast(const Node& node);

  const Graph& graph_;
  Plan& plan_;
  Values& values_;
  std::vector<const Node*>
      only_user_;                ///< by value; null unless one node uses it, once, and nothing else does
  std::set<ValueId> postponed_;  ///< products and broadcasts that their only user will compute
};

}  // namespace resnet::cpu
