#pragma once

#include <map>

#include "backends/cpu/values.h"

namespace resnet::cpu {

/// Lowers the operators of graph/quantization.h. Levels pass between them as bytes, and become floats like
/// any other U8 value only if something else reads them.
class QuantizedLowering {
 public:
  QuantizedLowering(const Graph& graph, Plan& plan, Values& values)
      : graph_(graph), plan_(plan), values_(values) {}

  /// False if the node is none of these, nor a sum that can read its addend as bytes.
  bool lower(const Node& node);

 private:
  const Shape& shape(ValueId id) const { return graph_.type(id).shape; }

  void lower_quantize(const Node& node);
  void lower_dequantize(const Node& node);
  void lower_convolution(const Node& node);
  bool join_add(const Node& node);
  Buffer* bytes_of(ValueId levels);

  const Graph& graph_;
  Plan& plan_;
  Values& values_;
  std::map<ValueId, Buffer*> bytes_;
  std::map<ValueId, Source> dequantized_;
};

}  // namespace resnet::cpu
