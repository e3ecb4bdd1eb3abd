#include "serve/http/predict_body.h"

#include <fmt/core.h>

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

TEST(PredictBody, LongStringsAreReadAsShortOnesAre) {
  const std::string letters(2000, 'x');
  std::string plain, escaped;
  for (int i = 0; i < 500; ++i) {
    plain += "YWJj";
    escaped += R"(YWI\/)";
  }
  const auto body_with = [&](std::string_view end) {
    return fmt::format(
        R"({{"a\"b\\": "{0}", "{0}": ["\\\"", 1], "instances": [{{"b64": "{1}"}}, {{"b64": "{2}"}}, )"
        R"({{"b64": "{1}YQ=="}}], "signature_name": "{0}"{3})",
        letters, plain, escaped, end);
  };
  const PredictBody body = parse_predict_body(body_with("}"), {});
  ASSERT_EQ(body.input.files.size(), 3);
  EXPECT_THAT(body.input.files[0], testing::MatchesRegex("(abc){500}"));
  EXPECT_THAT(body.input.files[1], testing::MatchesRegex("(ab[?]){500}"));
  EXPECT_EQ(body.input.files[2], body.input.files[0] + "a");
  EXPECT_EQ(body.input.signature, letters);

  const std::string wrong = body_with("]");
  EXPECT_THAT(error_of([&] { parse_predict_body(wrong, {}); }),
              HasSubstr(fmt::format("at offset {};", wrong.size())));
  for (const char* fault : {"\n", "\xFF"}) {
    EXPECT_THAT(
        error_of([&] { parse_predict_body(R"({"x": ")" + letters + fault + R"(", "inputs": [1]})", {}); }),
        HasSubstr("JSON Parse error"));
  }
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
