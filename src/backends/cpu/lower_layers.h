#pragma once

#include <map>

#include "backends/cpu/kernels/layers/pooling.h"
#include "backends/cpu/values.h"

namespace resnet::cpu {

/// Lowers convolutions, matrix products, pools and batch norms, and the sums and activations that can join
/// them.
class LayerLowering {
 public:
  LayerLowering(const Graph& graph, Plan& plan, Values& values)
      : graph_(graph), plan_(plan), values_(values) {}

  /// False if the node is none of these.
  bool lower(const Node& node);

 private:
  const Shape& shape(ValueId id) const { return graph_.type(id).shape; }
  bool can_join(ValueId id, int stage);
  bool can_mask(ValueId id);

  DType product_type(const Node& node) const;
  void lower_convolution(const Node& node);
  void lower_product(const Node& node);
  void lower_pool(const Node& node);
  Pooling add_pool(const Node& node, ValueId x, Buffer* y);
  void lower_training_norm(const Node& node);
  void lower_norm_gradient(const Node& node);
  void lower_inference_norm(const Node& node);
  bool join_add(const Node& node);
  bool join_relu(const Node& node);
  bool join_relu_gradient(const Node& node);
  bool join_activation(const Node& node, Activation activation);
  bool join_activation_gradient(const Node& node, Activation activation);
  Source activated_source(ValueId x, Activation activation);

  const Graph& graph_;
  Plan& plan_;
  Values& values_;
  std::multimap<ValueId, Pooling> max_pools_;  ///< by input, so that gradients find their winners
};

}  // namespace resnet::cpu
