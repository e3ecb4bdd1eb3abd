#include "graph/serialize.h"

#include "backends/cases/case.h"
#include "backends/reference/reference_backend.h"
#include "graph/stored_fields.h"
#include "support/errors.h"

namespace resnet {
namespace {

TEST(Serialize, EveryOperatorCaseComputesTheSameAfterARoundTrip) {
  for (const NamedCase& named : operator_cases()) {
    Case c;
    named.build(c);
    const Outcome before = run_case(*make_reference_backend(), c);
    const std::string text = serialize(c.graph);
    c.graph = parse_graph(text);
    const Outcome after = run_case(*make_reference_backend(), c);
    EXPECT_EQ(serialize(c.graph), text) << named.name;
    EXPECT_TRUE(close_to(after.outputs, before.outputs, 0)) << named.name;
    EXPECT_TRUE(close_to(after.variables, before.variables, 0)) << named.name;
  }
}

// Checkpoints hold such text, so it must load in every later release.
const std::string kStored = R"({"version":1,"nodes":[
{"op":"input","name":"x","dtype":"F32","shape":[-1,2,2,1]},
{"op":"variable","name":"a/k","dtype":"F32","shape":[1,1,1,1],"role":"bias","frozen":true,
 "initializer":"uniform","scale":0.25},
{"op":"conv2d","inputs":[0,1],"scope":"a","height":1,"width":1,"stride":2,"top":0,"bottom":0,"left":0,
 "right":0,"image_height":2,"image_width":2},
{"op":"constant","value":{"dtype":"F32","shape":[],"hex":"0000803f"}},
{"op":"add","inputs":[2,3]},
{"op":"reduce_sum","inputs":[4],"axes":[1,2]}],"outputs":{"y":5},"updates":{}})";

TEST(Serialize, ReadsVersionOne) {
  Case c = {.graph = parse_graph(serialize(parse_graph(kStored))), .batch = 1};
  const Variable& kernel = c.graph.variable_named("a/k");
  EXPECT_EQ(kernel.role, Role::Bias);
  EXPECT_TRUE(kernel.frozen);
  EXPECT_EQ(kernel.initializer.kind, Initializer::Kind::Uniform);
  EXPECT_EQ(kernel.initializer.scale, 0.25);
  c.inputs["x"] = Tensor(DType::F32, {1, 2, 2, 1}, {2, 0, 0, 0});
  c.variables["a/k"] = Tensor(DType::F32, {1, 1, 1, 1}, {3});
  EXPECT_EQ(run_case(*make_reference_backend(), c).outputs.at("y").at(0), 7);
}

TEST(Serialize, SaysWhatIsWrongWithDamagedText) {
  struct Damage {
    std::string from, to, message;
  };
  for (const auto& [from, to, message] : std::vector<Damage>{
           {R"("version":1)", R"("version":2)", "upgrade resnet"},
           {"conv2d", "conv3d", "unknown operator 'conv3d'"},
           {"[2,3]", "[2,4]", "used before it is computed"},
           {"[2,3]", "[2,-1]", "used before it is computed"},
           {"[2,3]", "[2,4294967299]", "out of range"},
           {"[2,3]", "[2]", "expected 2 inputs"},
           {R"("stride":2)", R"("stride":0)", "stride"},
           {R"("stride":2)", R"("stride":1.5)", "whole number"},
           {R"("stride":2)", R"("stride":18446744073709551615)", "out of range"},
           {R"("stride":2,)", "", "stride"},
           {R"("stride":2)", R"("stride":2,"warp":3)", "unknown attribute 'warp'; a newer release"},
           {"[-1,2,2,1]", "[18446744073709551615,2,2,1]", "out of range"},
           {R"("image_width":2)", R"("image_width":3)", "expected input 1"},
           {"0000803f", "0000803", "wrong length"},
           {"0000803f", "0000803g", "not hexadecimal"},
           {R"("F32","shape":[],"hex":"0000803f")", R"("BOOL","shape":[],"hex":"02")", "0 or 1"},
           {R"("shape":[],)", R"("shape":[1000000000000],)", "wrong length"},
           {"bias", "bios", "unknown role 'bios'"},
           {R"("y":5)", R"("y":6)", "'y' names no value"},
           {R"("updates":{})", R"("updates":{"a/k":1})", "frozen"},
           {R"("updates":{})", R"("updates":{"b":1})", "no variable 'b'"},
           {R"("updates":{})", R"("updates":)" + std::string(100000, '['), "nested too deeply"}}) {
    std::string text = kStored;
    text.replace(text.find(from), from.size(), to);
    EXPECT_THAT(error_of([&] { parse_graph(text); }), HasSubstr(message)) << to.substr(0, 80);
  }
}

TEST(Serialize, NoCutOrChangedByteGetsPastTheChecks) {
  for (size_t i = 0; i < kStored.size(); ++i) {
    EXPECT_THROW(parse_graph(kStored.substr(0, i)), Error);
    if (std::isdigit(kStored[i]) == 0) continue;
    for (const char* replacement : {"0", "-1", "7", "2147483647", "9223372036854775807", "null"}) {
      Graph graph;
      if (error_of([&] { graph = parse_graph(std::string(kStored).replace(i, 1, replacement)); }) ==
          "no error") {
        EXPECT_EQ(serialize(parse_graph(serialize(graph))), serialize(graph));
      }
    }
  }
}

// Attributes as a later release would have them.
struct GrownAttrs {
  int stride = 0;
  int groups = 0;

  void fields(auto& field) {
    field("stride", stride);
    field("groups", groups, 1);
  }
};

TEST(Serialize, AnAddedAttributeHasItsDefaultInOldFilesAndIsWrittenOnlyWhenItDiffers) {
  for (const auto& [text, groups] : {std::pair(R"({"stride":2})", 1), {R"({"groups":4,"stride":2})", 4}}) {
    const Json stored = Json::parse(text);
    GrownAttrs attrs;
    FieldReader reader(stored);
    attrs.fields(reader);
    EXPECT_EQ(attrs.groups, groups);
    EXPECT_NO_THROW(reader.require_all_read());

    Json written;
    const FieldWriter writer(written);
    attrs.fields(writer);
    EXPECT_EQ(written.dump(), text);
  }
}

TEST(Serialize, RefusesNamesThatAreNotUtf8) {
  Graph graph;
  graph.input("\xff", {});
  EXPECT_THAT(error_of([&] { serialize(graph); }), HasSubstr("UTF-8"));
}

}  // namespace
}  // namespace resnet
