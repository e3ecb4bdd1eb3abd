#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "export/signatures.h"
#include "tensorflow.pb.h"

namespace resnet::tf {

/// A tensor in a graph or function under construction.
struct Output {
  std::string name;
  DataType dtype = kFloat;
};

DataType data_type(DType dtype);

using Attributes =
    std::map<std::string,
             std::variant<bool, int64_t, float, std::string, DataType, resnet::Shape, Attribute>>;

/// Appends TensorFlow's operators to a graph or to a function's body.
class NodeWriter {
 public:
  NodeWriter(google::protobuf::RepeatedPtrField<Node>& nodes, bool in_function)
      : nodes_(nodes), in_function_(in_function) {}

  /// A node with exactly these attributes. `name` is made up if it is empty.
  Output raw(const std::string& op, const std::vector<Output>& inputs, const Attributes& attributes,
             DataType result, std::string name = {});
  /// The usual operator, whose attribute "T" and result are of its first input's type.
  Output op(const std::string& op, const std::vector<Output>& inputs, Attributes attributes = {});

  Output cast(const Output& x, DataType to);
  Output constant(const resnet::Tensor& tensor);
  Output texts(const std::vector<std::string>& values);
  Output number(double value, DType dtype = DType::F32);
  Output numbers(const std::vector<double>& values, DType dtype);
  Output integers(const resnet::Shape& values);
  /// The [rank, 2] argument of Pad.
  Output paddings(const resnet::Shape& before, const resnet::Shape& after);

 private:
  Output constant(Attribute value);

  google::protobuf::RepeatedPtrField<Node>& nodes_;
  bool in_function_;
};

Attribute shape_attribute(const resnet::Shape& shape);

}  // namespace resnet::tf
