#include "serve/http/rest.h"

#include <algorithm>

#include "serve/http/rest_replies.h"
#include "support/errors.h"

namespace resnet::serve {
namespace {

using testing::ElementsAre;

class RestTest : public testing::Test {
 protected:
  RestTest() {
    service_.repository().configure({{options_.model_name, options_.model_base_path}});
    service_.end_loading();
  }

  HttpResponse get(const std::string& target) {
    return api_.answer({.method = "GET", .target = target}, memory_);
  }

  /// Two images' worth, whatever the model would say.
  Predictions made_up() const {
    const std::shared_ptr<Servable> servable = service_.find({options_.model_name});
    const std::vector<Signature>& signatures = servable->signatures();
    return {.servable = servable,
            .signature = &*std::ranges::find(signatures, kDefaultSignature, &Signature::name),
            .images = {
                {{.logits = {0, 2, 1}}, {{kProbabilitiesOutput, {0.1F, 0.7F, 0.2F}}, {kClassesOutput, {1}}}},
                {{.logits = {3, 0, 0}}, {{kProbabilitiesOutput, {1, 0, 1e-10F}}, {kClassesOutput, {0}}}}}};
  }

  const Options options_ = {.model_base_path = "tests/fixtures/version1/export",
                            .model_name = "my/modèle",
                            .token = "secret",
                            .batching = {.max_batch_size = 1},
                            .device = {.device = "cpu", .threads = 1}};
  Service service_{options_};
  RestApi api_{service_};
  Budget buffered_{1 << 20};
  Budget::Share memory_{buffered_};
};

TEST_F(RestTest, AModelIsFoundUnderItsEscapedName) {
  EXPECT_EQ(predict_path(options_.model_name), "/v1/models/my%2Fmod%C3%A8le:predict");
  EXPECT_EQ(get("/v1/models/my%2Fmod%c3%a8le/versions/1").body,
            R"({"model_version_status":[{"version":"1","state":"AVAILABLE",)"
            R"("status":{"error_code":"OK","error_message":""}}]})"
            "\n");
  EXPECT_EQ(get("/v1/models/my%2Fmod%C3%A8le/versions/2").status, 404);
  EXPECT_EQ(get("/v1/models/my%2Fmod%C3%A8le/versions/-1").status, 400);
}

TEST_F(RestTest, AnErrorIsJsonWhateverBytesItQuotes) {
  const HttpResponse response = get("/v1/models/%22%E9%0A");
  EXPECT_EQ(response.status, 404);
  EXPECT_EQ(response.body, R"({"error":"Could not find any versions of model \"é\n"})"
                           "\n");
}

TEST_F(RestTest, OnlyHealthAndThePageNeedNoToken) {
  EXPECT_FALSE(api_.screen({"GET", "/healthz"}));
  EXPECT_FALSE(api_.screen({"GET", "/v2/health/ready"}));
  EXPECT_TRUE(api_.screen({"GET", "/v2"}));
  EXPECT_FALSE(api_.screen({"GET", "/"}));
  EXPECT_FALSE(api_.screen({"GET", "/metrics", "Bearer secret"}));
  const HttpResponse refusal = api_.screen({"GET", "/metrics", "Bearer secre"}).value_or(HttpResponse());
  EXPECT_EQ(refusal.status, 401);
  EXPECT_THAT(refusal.headers, ElementsAre("WWW-Authenticate: Bearer"));
}

TEST_F(RestTest, RowsAndColumnsPrintFloatsShortButNeverAsIntegers) {
  EXPECT_EQ(rows_reply(made_up(), memory_),
            R"({"predictions":[{"classes":1,"labels":"1","probabilities":[0.1,0.7,0.2]},)"
            R"({"classes":0,"labels":"0","probabilities":[1.0,0.0,1e-10]}]})"
            "\n");
  EXPECT_EQ(columns_reply(made_up(), memory_), R"({"outputs":{"classes":[1,0],"labels":["1","0"],)"
                                               R"("probabilities":[[0.1,0.7,0.2],[1.0,0.0,1e-10]]}})"
                                               "\n");
}

TEST_F(RestTest, TopLabelsComeLikeliestFirst) {
  Predictions one = made_up();
  one.images.pop_back();
  EXPECT_THAT(
      top_labels_reply(one, 2, memory_),
      testing::MatchesRegex(R"(\{"classes":\[1,2\],"labels":\["1","2"\],)"
                            R"("probabilities":\[0\.66524[0-9]{0,4},0\.24472[0-9]{0,4}\],"version":"1"\}.)"));
}

}  // namespace
}  // namespace resnet::serve
