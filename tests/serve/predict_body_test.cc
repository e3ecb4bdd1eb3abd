#include "serve/http/predict_body.h"

#include "support/errors.h"

namespace resnet::serve {
namespace {

using testing::ElementsAre;

TEST(PredictBody, InstancesOfFilesAreRows) {
  const PredictBody body = parse_predict_body(R"({"instances": [{"b64": "YWI="}, {"b64": "Yw"}]})", {});
  EXPECT_TRUE(body.rows);
  EXPECT_THAT(body.input.files, ElementsAre("ab", "c"));
  EXPECT_THAT(body.input.shape, ElementsAre(2));
  EXPECT_EQ(body.input.key, "");
}

TEST(PredictBody, NestedListsGiveTheShapeAndOtherFieldsAreIgnored) {
  const PredictBody body = parse_predict_body(
      R"({"other": [[9], null], "inputs": {"x": [[[1, -2, 3.5]], [[4, 5, 6e1]]]}, "signature_name": "pixels"})",
      {});
  EXPECT_FALSE(body.rows);
  EXPECT_THAT(body.input.shape, ElementsAre(2, 1, 3));
  EXPECT_THAT(body.input.numbers, ElementsAre(1, -2, 3.5, 4, 5, 60));
  EXPECT_EQ(body.input.key, "x");
  EXPECT_EQ(body.input.signature, "pixels");
}

TEST(PredictBody, EachFaultIsRefusedWithItsCause) {
  const Limits limits = {.max_json_depth = 4, .max_instances = 1};
  const std::pair<const char*, const char*> cases[] = {
      {R"({"inputs": [)", "JSON Parse error: at offset 13"},
      {R"([1])", "the body must be an object"},
      {R"({})", "Missing 'inputs' or 'instances'"},
      {R"({"inputs": [1], "instances": [1]})", "give one of"},
      {R"({"instances": 1})", "'instances' must be a list"},
      {R"({"inputs": []})", "a list is empty"},
      {R"({"inputs": [[1, 2], [3]]})", "differ in length"},
      {R"({"inputs": [[1], 2]})", "one depth"},
      {R"({"inputs": [1, {"b64": "YQ"}]})", "mixes numbers and image files"},
      {R"({"inputs": ["a.jpg"]})", "send a file as"},
      {R"({"inputs": {"b64": "?"}})", "Unable to base64 decode"},
      {R"({"inputs": {"x": 1, "y": 2}})", "'y' is one too many"},
      {R"({"inputs": [[[[1]]]]})", "the 4 of --max_json_depth"},
      {R"({"inputs": [{"b64": "YQ"}, {"b64": "YQ"}]})", "the 1 of --max_instances"},
  };
  for (const auto& [json, cause] : cases)
    EXPECT_THAT(error_of([&] { parse_predict_body(json, limits); }), HasSubstr(cause)) << json;
}

}  // namespace
}  // namespace resnet::serve
