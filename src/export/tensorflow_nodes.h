#pragma once

#include <functional>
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
  /// One string, of any bytes.
  Output bytes(std::string_view value);
  Output texts(const std::vector<std::string>& values);
  Output number(double value, DType dtype = DType::F32);
  Output numbers(const std::vector<double>& values, DType dtype);
  Output integers(const resnet::Shape& values);
  /// The [rank, 2] argument of Pad.
  Output paddings(const resnet::Shape& before, const resnet::Shape& after);
  /// `x`, unless `condition` is false: then the call fails with `message`.
  Output checked(const Output& x, const Output& condition, std::string_view message);

 private:
  Output constant(Attribute value);

  google::protobuf::RepeatedPtrField<Node>& nodes_;
  bool in_function_;
};

Attribute shape_attribute(const resnet::Shape& shape);
Attribute list_of_types(const std::vector<DataType>& types);

using Outputs = std::vector<Output>;

/// Adds a function to the graph's library, and returns its name as an attribute.
Attribute define_function(Graph& graph, const std::string& name, const std::vector<DataType>& argument_types,
                          const std::function<Outputs(NodeWriter& nodes, const Outputs& arguments)>& body);

/// Writes the nodes that make something of one file.
using OfFile = std::function<Output(NodeWriter& nodes, const Output& file)>;

Attribute define_file_function(Graph& graph, const std::string& name, const OfFile& body);

/// Files that pass `test` go to `passing`. Each branch is a function, whose name begins with `name`.
OfFile branch(Graph& graph, const std::string& name, const OfFile& test, const OfFile& passing,
              const OfFile& other);

/// A test of the whole file against a regular expression, in which \C is any byte. It can name no byte
/// above 127.
OfFile matches(const std::string& pattern);

}  // namespace resnet::tf
