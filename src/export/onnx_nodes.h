#pragma once

#include <map>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "resnet/tensor.h"

namespace onnx {
class GraphProto;
}

namespace resnet {

/// ONNX's number for that type.
int64_t onnx_type(DType dtype);

/// Appends nodes and constants to an ONNX graph. Each call returns the name of its result.
class OnnxNodes {
 public:
  using Names = std::vector<std::string>;
  using Attributes = std::map<std::string, std::variant<float, int64_t, Shape, std::string>>;

  explicit OnnxNodes(onnx::GraphProto& graph) : graph_(graph) {}

  std::string add(const std::string& op, const Names& inputs, const Attributes& attributes = {});
  /// Of the last node.
  std::string second_result();
  std::string cast(const std::string& x, DType to) { return add("Cast", {x}, {{"to", onnx_type(to)}}); }
  std::string transposed(const std::string& x, const Shape& order) {
    return add("Transpose", {x}, {{"perm", order}});
  }

  std::string constant(const Tensor& tensor);
  std::string scalar(double value, DType dtype = DType::F32) { return constant(Tensor(dtype, {}, {value})); }
  std::string integers(const Shape& values);
  /// Int8, from `levels` in U8 of which 128 stands for 0.
  std::string signed_bytes(const Tensor& levels);
  std::string texts(std::span<const std::string> values);

  /// An axis of a port: its size, or the name of one that varies.
  using Axes = std::vector<std::variant<int64_t, std::string>>;
  std::string input(const std::string& name, int64_t type, const Axes& axes, const std::string& description);
  /// Gives the last node's result that name.
  void output(const std::string& name, int64_t type, const Axes& axes);

 private:
  onnx::GraphProto& graph_;
};

}  // namespace resnet
