#include "export/tensorflow_nodes.h"

#include <fmt/core.h>

#include <set>

#include "io/text.h"

namespace resnet::tf {
namespace {

struct AttributeSetter {
  void operator()(bool flag) const { out.set_flag(flag); }
  void operator()(int64_t integer) const { out.set_integer(integer); }
  void operator()(float number) const { out.set_number(number); }
  void operator()(const std::string& text) const { out.set_text(text); }
  void operator()(DataType type) const { out.set_type(type); }
  void operator()(const resnet::Shape& list) const {
    out.mutable_list()->mutable_integers()->Add(list.begin(), list.end());
  }
  void operator()(const Attribute& whole) const { out = whole; }
  Attribute& out;
};

// Inside a function, a tensor is named by what its operator calls that result.
std::string_view result_name(const std::string& op) {
  static const std::map<std::string_view, std::set<std::string>> kOperatorsByResult = {
      {"z",
       {"AddV2", "Sub", "Mul", "RealDiv", "Maximum", "Minimum", "Less", "Equal", "LogicalAnd", "LogicalOr"}},
      {"y", {"Cast", "Floor", "Round", "Neg", "LogicalNot", "Transpose"}},
      {"image", {"DecodeJpeg", "DecodePng"}},
      {"image_shape", {"ExtractJpegShape"}},
      {"values", {"StringSplitV2"}},
      {"resized_images", {"ResizeBilinear", "ResizeBicubic", "ScaleAndTranslate"}}};
  for (const auto& [result, operators] : kOperatorsByResult) {
    if (operators.contains(op)) return result;
  }
  return "output";
}

void declare(Function::Header::Argument& argument, const std::string& name, DataType type) {
  argument.set_name(name);
  argument.set_type(type);
}

}  // namespace

DataType data_type(DType dtype) {
  switch (dtype) {
    case DType::F64: return kDouble;
    case DType::I32: return kInt32;
    case DType::I64: return kInt64;
    case DType::U8: return kUint8;
    case DType::Bool: return kBool;
    default: return kFloat;
  }
}

Output NodeWriter::raw(const std::string& op, const std::vector<Output>& inputs, const Attributes& attributes,
                       DataType result, std::string name) {
  if (name.empty()) name = fmt::format("{}_{}", op, nodes_.size());
  Node& node = *nodes_.Add();
  node.set_name(name);
  node.set_op(op);
  for (const Output& input : inputs) node.add_inputs(input.name);
  for (const auto& [key, value] : attributes) {
    Node::Entry& entry = *node.add_attributes();
    entry.set_key(key);
    std::visit(AttributeSetter{*entry.mutable_value()}, value);
  }
  return {in_function_ ? fmt::format("{}:{}:0", name, result_name(op)) : name, result};
}

Output NodeWriter::op(const std::string& op, const std::vector<Output>& inputs, Attributes attributes) {
  attributes.emplace("T", inputs[0].dtype);
  return raw(op, inputs, attributes, inputs[0].dtype);
}

Output NodeWriter::cast(const Output& x, DataType to) {
  return x.dtype == to ? x : raw("Cast", {x}, {{"SrcT", x.dtype}, {"DstT", to}}, to);
}

Output NodeWriter::constant(Attribute value) {
  const auto dtype = static_cast<DataType>(value.tensor().dtype());
  return raw("Const", {}, {{"dtype", dtype}, {"value", std::move(value)}}, dtype);
}

Output NodeWriter::constant(const resnet::Tensor& tensor) {
  Attribute value;
  Tensor& stored = *value.mutable_tensor();
  stored.set_dtype(data_type(tensor.dtype()));
  set_shape(*stored.mutable_shape(), tensor.shape());
  stored.set_content(tensor.bytes().data(), tensor.bytes().size());
  return constant(std::move(value));
}

Output NodeWriter::bytes(std::string_view value) {
  Attribute attribute;
  Tensor& stored = *attribute.mutable_tensor();
  stored.set_dtype(kString);
  set_shape(*stored.mutable_shape(), {});
  stored.add_strings(std::string(value));
  return constant(std::move(attribute));
}

Output NodeWriter::texts(const std::vector<std::string>& values) {
  Attribute value;
  Tensor& stored = *value.mutable_tensor();
  stored.set_dtype(kString);
  set_shape(*stored.mutable_shape(), {std::ssize(values)});
  for (const std::string& text : values) stored.add_strings(to_utf8(text));
  return constant(std::move(value));
}

Output NodeWriter::number(double value, DType dtype) { return constant(resnet::Tensor(dtype, {}, {value})); }

Output NodeWriter::numbers(const std::vector<double>& values, DType dtype) {
  return constant(resnet::Tensor(dtype, {std::ssize(values)}, values));
}

Output NodeWriter::integers(const resnet::Shape& values) {
  return numbers({values.begin(), values.end()}, DType::I32);
}

Output NodeWriter::paddings(const resnet::Shape& before, const resnet::Shape& after) {
  std::vector<double> pairs;
  for (size_t axis = 0; axis < before.size(); ++axis)
    pairs.insert(pairs.end(), {static_cast<double>(before[axis]), static_cast<double>(after[axis])});
  return constant(resnet::Tensor(DType::I32, {std::ssize(before), 2}, pairs));
}

Output NodeWriter::checked(const Output& x, const Output& condition, std::string_view message) {
  raw("Assert", {condition, bytes(message)}, {{"T", list_of_types({kString})}}, kBool);
  const Output after_assertion = {"^" + nodes_.rbegin()->name()};
  return op("Identity", {x, after_assertion});
}

Attribute shape_attribute(const resnet::Shape& shape) {
  Attribute attribute;
  set_shape(*attribute.mutable_shape(), shape);
  return attribute;
}

Attribute list_of_types(const std::vector<DataType>& types) {
  Attribute attribute;
  for (const DataType type : types) attribute.mutable_list()->add_types(type);
  return attribute;
}

Attribute define_function(Graph& graph, const std::string& name, const std::vector<DataType>& argument_types,
                          const std::function<Outputs(NodeWriter& nodes, const Outputs& arguments)>& body) {
  Function& function = *graph.mutable_library()->add_functions();
  Function::Header& header = *function.mutable_header();
  header.set_name(name);
  Outputs arguments;
  for (const DataType type : argument_types) {
    arguments.push_back({fmt::format("argument_{}", arguments.size()), type});
    declare(*header.add_inputs(), arguments.back().name, type);
  }
  NodeWriter nodes(*function.mutable_nodes(), true);
  for (const Output& value : body(nodes, arguments)) {
    const std::string key = fmt::format("result_{}", function.results_size());
    declare(*header.add_outputs(), key, value.dtype);
    Function::Result& result = *function.add_results();
    result.set_key(key);
    result.set_value(value.name);
  }
  Attribute attribute;
  attribute.mutable_function()->set_name(name);
  return attribute;
}

Attribute define_file_function(Graph& graph, const std::string& name, const OfFile& body) {
  return define_function(graph, name, {kString}, [&](NodeWriter& nodes, const Outputs& arguments) {
    return Outputs{body(nodes, arguments[0])};
  });
}

OfFile branch(Graph& graph, const std::string& name, const OfFile& test, const OfFile& passing,
              const OfFile& other) {
  DataType type = kFloat;
  const OfFile noting_type = [&](NodeWriter& nodes, const Output& file) {
    Output result = passing(nodes, file);
    type = result.dtype;
    return result;
  };
  const Attribute if_passing = define_file_function(graph, name + "_if", noting_type);
  const Attributes attributes = {{"then_branch", if_passing},
                                 {"else_branch", define_file_function(graph, name + "_else", other)},
                                 {"Tcond", kBool},
                                 {"Tin", list_of_types({kString})},
                                 {"Tout", list_of_types({type})}};
  return [=](NodeWriter& nodes, const Output& file) {
    return nodes.raw("StatelessIf", {test(nodes, file), file}, attributes, type);
  };
}

OfFile matches(const std::string& pattern) {
  return [pattern](NodeWriter& nodes, const Output& file) {
    return nodes.raw("StaticRegexFullMatch", {file}, {{"pattern", pattern}}, kBool);
  };
}

}  // namespace resnet::tf
