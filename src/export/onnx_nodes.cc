#include "export/onnx_nodes.h"

#include <fmt/core.h>

#include <algorithm>

#include "graph/quantization.h"
#include "io/text.h"
#include "onnx.pb.h"

namespace resnet {
namespace {

void set_attribute(onnx::AttributeProto& attribute, const OnnxNodes::Attributes::mapped_type& value) {
  if (const auto* number = std::get_if<float>(&value)) {
    attribute.set_type(onnx::AttributeProto::FLOAT);
    attribute.set_f(*number);
  } else if (const auto* integer = std::get_if<int64_t>(&value)) {
    attribute.set_type(onnx::AttributeProto::INT);
    attribute.set_i(*integer);
  } else if (const auto* text = std::get_if<std::string>(&value)) {
    attribute.set_type(onnx::AttributeProto::STRING);
    attribute.set_s(*text);
  } else {
    attribute.set_type(onnx::AttributeProto::INTS);
    for (const int64_t element : std::get<Shape>(value)) attribute.add_ints(element);
  }
}

void describe_port(onnx::ValueInfoProto& port, const std::string& name, int64_t type,
                   const OnnxNodes::Axes& axes) {
  port.set_name(name);
  auto& tensor = *port.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(static_cast<int>(type));
  for (const auto& size : axes) {
    auto& axis = *tensor.mutable_shape()->add_dim();
    const auto* fixed = std::get_if<int64_t>(&size);
    fixed != nullptr ? axis.set_dim_value(*fixed) : axis.set_dim_param(std::get<std::string>(size));
  }
}

onnx::TensorProto& add_initializer(onnx::GraphProto& graph, int64_t type, const Shape& shape) {
  onnx::TensorProto& stored = *graph.add_initializer();
  stored.set_name(fmt::format("constant_{}", graph.initializer_size()));
  stored.set_data_type(static_cast<int>(type));
  stored.mutable_dims()->Add(shape.begin(), shape.end());
  return stored;
}

}  // namespace

int64_t onnx_type(DType dtype) {
  switch (dtype) {
    case DType::U8: return onnx::TensorProto::UINT8;
    case DType::I32: return onnx::TensorProto::INT32;
    case DType::I64: return onnx::TensorProto::INT64;
    case DType::Bool: return onnx::TensorProto::BOOL;
    default: return onnx::TensorProto::FLOAT;
  }
}

std::string OnnxNodes::add(const std::string& op, const Names& inputs, const Attributes& attributes) {
  std::string name = fmt::format("{}_{}", op, graph_.node_size());
  onnx::NodeProto& node = *graph_.add_node();
  node.set_op_type(op);
  node.set_name(name);
  node.add_output(name);
  for (const std::string& input : inputs) node.add_input(input);
  for (const auto& [key, value] : attributes) {
    onnx::AttributeProto& attribute = *node.add_attribute();
    attribute.set_name(key);
    set_attribute(attribute, value);
  }
  return name;
}

std::string OnnxNodes::second_result() {
  onnx::NodeProto& node = *graph_.mutable_node()->rbegin();
  node.add_output(node.name() + "_second");
  return node.output(1);
}

std::string OnnxNodes::constant(const Tensor& tensor) {
  onnx::TensorProto& stored = add_initializer(graph_, onnx_type(tensor.dtype()), tensor.shape());
  stored.set_raw_data(tensor.bytes().data(), tensor.bytes().size());
  return stored.name();
}

std::string OnnxNodes::integers(const Shape& values) {
  Tensor tensor(DType::I64, {std::ssize(values)});
  std::ranges::copy(values, tensor.values<int64_t>().begin());
  return constant(tensor);
}

std::string OnnxNodes::signed_bytes(const Tensor& levels) {
  onnx::TensorProto& stored = add_initializer(graph_, onnx::TensorProto::INT8, levels.shape());
  for (const uint8_t level : levels.values<uint8_t>())
    stored.mutable_raw_data()->push_back(static_cast<char>(level - kMiddleLevel));
  return stored.name();
}

std::string OnnxNodes::texts(std::span<const std::string> values) {
  onnx::TensorProto& stored = add_initializer(graph_, onnx::TensorProto::STRING, {std::ssize(values)});
  for (const std::string& value : values) stored.add_string_data(to_utf8(value));
  return stored.name();
}

std::string OnnxNodes::input(const std::string& name, int64_t type, const Axes& axes,
                             const std::string& description) {
  onnx::ValueInfoProto& port = *graph_.add_input();
  describe_port(port, name, type, axes);
  port.set_doc_string(description);
  return name;
}

void OnnxNodes::output(const std::string& name, int64_t type, const Axes& axes) {
  graph_.mutable_node()->rbegin()->set_output(0, name);
  describe_port(*graph_.add_output(), name, type, axes);
}

}  // namespace resnet
