#include "graph/serialize.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <nlohmann/json.hpp>

#include "core/dtype.h"
#include "core/error.h"
#include "core/json.h"
#include "core/shape.h"
#include "graph/passes.h"

namespace resnet {
namespace {

constexpr int kGraphVersion = 1;
constexpr int kDeepestJson = 16;
constexpr std::array<std::string_view, 6> kRoleNames = {"kernel",     "bias",      "norm_scale",
                                                        "norm_shift", "statistic", "state"};
constexpr std::array<std::string_view, 4> kInitializerNames = {"constant", "normal", "truncated_normal",
                                                               "uniform"};

// Each `fields` lists one struct's stored members, for writing and reading alike.
void fields(std::monostate&, auto&) {}
void fields(LeafAttrs& a, auto& field) {
  field("name", a.name);
  field("dtype", a.type.dtype);
  field("shape", a.type.shape);
}
void fields(ConstantAttrs& a, auto& field) { field("value", a.value); }
void fields(CastAttrs& a, auto& field) { field("dtype", a.dtype); }
void fields(AxesAttrs& a, auto& field) { field("axes", a.axes); }
void fields(ShapeAttrs& a, auto& field) { field("shape", a.shape); }
void fields(SliceAttrs& a, auto& field) {
  field("begin", a.begin);
  field("size", a.size);
}
void fields(PadAttrs& a, auto& field) {
  field("before", a.before);
  field("after", a.after);
}
void fields(CountAttrs& a, auto& field) { field("count", a.count); }
void fields(MatMulAttrs& a, auto& field) {
  field("transpose_a", a.transpose_a);
  field("transpose_b", a.transpose_b);
}
void fields(WindowAttrs& a, auto& field) {
  field("height", a.height);
  field("width", a.width);
  field("stride", a.stride);
  field("top", a.padding.top);
  field("bottom", a.padding.bottom);
  field("left", a.padding.left);
  field("right", a.padding.right);
  field("image_height", a.image_height);
  field("image_width", a.image_width);
}
void fields(NormAttrs& a, auto& field) { field("epsilon", a.epsilon); }
void fields(RandomAttrs& a, auto& field) {
  field("stream", a.stream);
  field("shape", a.shape);
}
void fields(Variable& v, auto& field) {
  field("role", v.role);
  field("frozen", v.frozen);
  field("initializer", v.initializer.kind);
  field("scale", v.initializer.scale);
}

struct FieldWriter {
  Json& object;

  void operator()(const char* key, const auto& value) const { object[key] = value; }
  void operator()(const char* key, DType dtype) const { object[key] = name_of(dtype); }
  void operator()(const char* key, Role role) const { object[key] = kRoleNames[static_cast<size_t>(role)]; }
  void operator()(const char* key, Initializer::Kind kind) const {
    object[key] = kInitializerNames[static_cast<size_t>(kind)];
  }
  // Bytes in hexadecimal, since JSON's numbers have no infinity.
  void operator()(const char* key, const Tensor& tensor) const {
    std::string hex;
    for (std::byte byte : tensor.bytes()) hex += fmt::format("{:02x}", static_cast<int>(byte));
    object[key] = {{"dtype", name_of(tensor.dtype())}, {"shape", tensor.shape()}, {"hex", hex}};
  }
};

struct FieldReader {
  const Json& object;

  template <class T>
  void operator()(const char* key, T& value) const {
    const Json& stored = object.at(key);
    if (std::is_integral_v<T> && stored.is_number_float()) fail("'{}' must be a whole number", key);
    stored.get_to(value);
    // Json's comparison takes 2^64 - 1 for -1.
    const bool changed_sign = stored.is_number_unsigned() && Json(value) < Json(0);
    if (changed_sign || Json(value) != stored) fail("'{}' is out of range", key);
  }
  template <class T>
  void operator()(const char* key, std::vector<T>& values) const {
    const Json& stored = object.at(key);
    if (!stored.is_array()) fail("'{}' must be a list", key);
    for (const Json& element : stored) FieldReader{{{key, element}}}(key, values.emplace_back());
  }
  void operator()(const char* key, DType& dtype) const { dtype = dtype_named(text(key)); }
  void operator()(const char* key, Role& role) const { role = static_cast<Role>(index_in(kRoleNames, key)); }
  void operator()(const char* key, Initializer::Kind& kind) const {
    kind = static_cast<Initializer::Kind>(index_in(kInitializerNames, key));
  }
  void operator()(const char* key, Tensor& tensor) const {
    const FieldReader stored = {object.at(key)};
    Type type;
    stored("dtype", type.dtype);
    stored("shape", type.shape);
    const std::string hex = stored.text("hex");
    if (hex.size() != 2 * element_count(type.shape) * size_of(type.dtype))
      fail("a constant has the wrong length");
    tensor = Tensor(type.dtype, type.shape);
    const char* digits = hex.data();
    for (std::byte& byte : tensor.bytes()) {
      uint8_t value = 0;
      if (std::from_chars(digits, digits + 2, value, 16).ptr != digits + 2)
        fail("a constant is not hexadecimal");
      if (type.dtype == DType::Bool && value > 1) fail("a Bool constant must be 0 or 1");
      byte = std::byte{value};
      digits += 2;
    }
  }

  std::string text(const char* key) const { return object.at(key).get<std::string>(); }
  int64_t index_in(std::span<const std::string_view> names, const char* key) const {
    const auto found = std::ranges::find(names, text(key));
    if (found == names.end()) fail("unknown {} '{}'", key, text(key));
    return found - names.begin();
  }
};

Json write_node(const Graph& graph, const Node& node) {
  Json object = {{"op", name_of(node.op)}};
  if (!node.inputs.empty()) object["inputs"] = node.inputs;
  if (!node.scope.empty()) object["scope"] = node.scope;
  const FieldWriter writer = {object};
  std::visit([&](auto attrs) { fields(attrs, writer); }, node.attrs);
  if (node.op == Op::Variable) {
    Variable variable = graph.variable_named(node.as<LeafAttrs>().name);
    fields(variable, writer);
  }
  return object;
}

// Values are numbered in the order in which nodes make them, so outputs need not be stored.
void read_node(Graph& graph, const Json& object) {
  const FieldReader reader = {object};
  const Op op = op_named(reader.text("op"));
  Attrs attrs = attrs_for(op);
  std::visit([&](auto& held) { fields(held, reader); }, attrs);
  const int values_before = graph.value_count();
  if (op == Op::Input) {
    graph.input(std::get<LeafAttrs>(attrs).name, std::get<LeafAttrs>(attrs).type);
  } else if (op == Op::Variable) {
    Variable variable = {std::get<LeafAttrs>(attrs).name, std::get<LeafAttrs>(attrs).type};
    fields(variable, reader);
    graph.variable(variable);
  } else {
    std::vector<ValueId> ids;
    if (object.contains("inputs")) reader("inputs", ids);
    std::vector<Value> inputs;
    for (ValueId id : ids) {
      if (id < 0 || id >= values_before) fail("value {} is used before it is computed", id);
      inputs.push_back(graph.value(id));
    }
    graph.add(op, inputs, std::move(attrs), object.value("scope", ""));
  }
  if (graph.value_count() == values_before) fail("'{}' is declared twice", reader.text("name"));
}

Graph read_graph(const Json& root) {
  if (root.at("version") != kGraphVersion) {
    fail("it has version {}, and this release reads version {}; upgrade resnet", root.at("version").dump(),
         kGraphVersion);
  }
  Graph graph;
  for (const Json& node : root.at("nodes")) read_node(graph, node);
  const auto value_at = [&](const char* table, const std::string& name) {
    ValueId id = 0;
    FieldReader{root.at(table)}(name.c_str(), id);
    if (id < 0 || id >= graph.value_count()) fail("'{}' names no value", name);
    return graph.value(id);
  };
  for (const auto& item : root.at("outputs").items())
    graph.set_output(item.key(), value_at("outputs", item.key()));
  for (const auto& item : root.at("updates").items()) {
    graph.set_update(graph.value(graph.variable_id(item.key())), value_at("updates", item.key()));
  }
  verify(graph);
  return graph;
}

}  // namespace

std::string serialize(const Graph& graph) {
  Json nodes = Json::array();
  for (const Node& node : graph.nodes()) nodes.push_back(write_node(graph, node));
  const Json root = {{"version", kGraphVersion},
                     {"nodes", std::move(nodes)},
                     {"outputs", graph.outputs()},
                     {"updates", graph.updates()}};
  try {
    return root.dump();
  } catch (const Json::exception& error) {
    fail("the graph cannot be stored; names must be UTF-8: {}", error.what());
  }
}

Graph parse_graph(std::string_view text) {
  // Copying and printing JSON recurse, so its depth is bounded first.
  const auto limit_depth = [](int depth, Json::parse_event_t, Json&) {
    if (depth > kDeepestJson) fail("it is nested too deeply");
    return true;
  };
  try {
    return read_graph(Json::parse(text, limit_depth));
  } catch (const Json::exception& error) {
    fail("the stored graph is damaged: {}", error.what());
  } catch (const Error& error) {
    fail("the stored graph cannot be used: {}", error.what());
  }
}

}  // namespace resnet
