#include "graph/serialize.h"

#include "core/error.h"
#include "graph/operator.h"
#include "graph/passes.h"
#include "graph/stored_fields.h"

namespace resnet {
namespace {

constexpr int kGraphVersion = 1;
constexpr int kDeepestJson = 16;

void variable_fields(Variable& variable, auto& field) {
  field("role", variable.role);
  field("frozen", variable.frozen);
  field("initializer", variable.initializer.kind);
  field("scale", variable.initializer.scale);
}

Json write_node(const Graph& graph, Node node) {
  Json object = {{"op", name_of(node.op)}};
  const FieldWriter field(object);
  field("inputs", node.inputs, {});
  field("scope", node.scope, "");
  for_each_field(node.attrs, field);
  if (node.op == Op::Variable) {
    Variable variable = graph.variable_named(node.as<LeafAttrs>().name);
    variable_fields(variable, field);
  }
  return object;
}

// Values are numbered in the order in which nodes make them, so outputs need not be stored.
void read_node(Graph& graph, const Json& object) {
  FieldReader field(object);
  const Operator& row = operator_named(field.text("op"));
  Node node = {.op = row.op, .attrs = row.attrs};
  field("inputs", node.inputs, {});
  field("scope", node.scope, "");
  for_each_field(node.attrs, field);
  Variable variable;
  if (node.op == Op::Variable) variable_fields(variable, field);
  field.require_all_read();

  const int values_before = graph.value_count();
  if (node.op == Op::Input) {
    graph.input(node.as<LeafAttrs>().name, node.as<LeafAttrs>().type);
  } else if (node.op == Op::Variable) {
    variable.name = node.as<LeafAttrs>().name;
    variable.type = node.as<LeafAttrs>().type;
    graph.variable(variable);
  } else {
    Values inputs;
    for (ValueId id : node.inputs) {
      if (id < 0 || id >= values_before) fail("value {} is used before it is computed", id);
      inputs.push_back(graph.value(id));
    }
    graph.add(node.op, inputs, node.attrs, node.scope);
  }
  if (graph.value_count() == values_before) fail("'{}' is declared twice", field.text("name"));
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
    FieldReader field(root.at(table));
    field(name.c_str(), id);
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
