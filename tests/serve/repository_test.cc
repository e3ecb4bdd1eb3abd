#include "serve/repository.h"

#include <filesystem>

#include "io/file.h"
#include "support/errors.h"
#include "support/files.h"

namespace resnet::serve {
namespace {

using State = VersionStatus::State;
using testing::ElementsAre;
using testing::FieldsAre;

class RepositoryTest : public testing::Test {
 protected:
  void publish(const std::string& version, std::string_view bytes) const {
    folder_.write(version + "/model.safetensors", bytes);
  }
  std::shared_ptr<Servable> latest() const { return repository_.catalog()->at(0).latest(); }
  std::vector<int64_t> available() const {
    std::vector<int64_t> versions;
    for (const VersionStatus& status : repository_.statuses("m")) {
      if (status.state == State::Available) versions.push_back(status.version);
    }
    return versions;
  }
  std::string refusal(const std::vector<ModelConfig>& models) {
    return error_of([&] { repository_.configure(models); });
  }

  const std::string model_ = read_file("tests/fixtures/version1/export/1/model.safetensors");
  const TempDir folder_;
  const Options options_ = {.batching = {.max_batch_size = 1}, .device = {.device = "cpu", .threads = 1}};
  const ModelConfig plain_ = {"m", folder_.path()};
  Telemetry telemetry_;
  Repository repository_{options_, telemetry_};
};

TEST_F(RepositoryTest, ServesTheHighestVersionThatLoads) {
  publish("9", model_);
  publish("10", model_);
  publish("11", "damaged");
  repository_.configure({plain_});
  EXPECT_EQ(latest()->version(), 10);
  EXPECT_THAT(repository_.statuses("m"),
              ElementsAre(FieldsAre(11, State::End, HasSubstr("11/model.safetensors")),
                          FieldsAre(10, State::Available, "")));
}

TEST_F(RepositoryTest, ARequestKeepsItsVersionAcrossASwap) {
  publish("1", model_);
  repository_.configure({plain_});
  std::shared_ptr<Servable> in_use = latest();
  const std::weak_ptr<Servable> first = in_use;
  publish("2", model_);
  repository_.refresh();
  repository_.free_unused();
  EXPECT_EQ(latest()->version(), 2);
  const Tensor image(DType::F32, {in_use->model().preprocessing.shape().values()});
  EXPECT_EQ(in_use->run({image}).at(0).logits, latest()->run({image}).at(0).logits);

  in_use.reset();
  repository_.free_unused();
  EXPECT_TRUE(first.expired());
}

TEST_F(RepositoryTest, AFailedVersionIsTriedAgainOnlyOnceItChanges) {
  publish("1", model_);
  publish("2", "damaged");
  repository_.configure({plain_});
  repository_.refresh();
  EXPECT_THAT(telemetry_.text({}), HasSubstr("\nresnet_model_load_failures_total 1\n"));
  publish("2", model_);
  repository_.refresh();
  EXPECT_EQ(latest()->version(), 2);
}

TEST_F(RepositoryTest, KeepsItsVersionWhenThatIsDamagedOrAllAreGone) {
  publish("1", model_);
  repository_.configure({plain_});
  const std::shared_ptr<Servable> first = latest();
  publish("1", "damaged");
  repository_.refresh();
  EXPECT_EQ(latest(), first);
  std::filesystem::remove_all(folder_ / "1");
  repository_.refresh();
  EXPECT_EQ(latest(), first);
}

TEST_F(RepositoryTest, DoesNotStartWithoutAVersionThatLoads) {
  EXPECT_THAT(refusal({plain_}), HasSubstr("holds no numbered version"));
  publish("1", "damaged");
  EXPECT_THAT(refusal({plain_}), HasSubstr("none of its versions loads"));
}

TEST_F(RepositoryTest, FollowsEachPolicyAndLoadsNothingTwice) {
  for (const char* version : {"1", "2", "3"}) publish(version, model_);
  repository_.configure({{"m", folder_.path(), 2}});
  EXPECT_THAT(available(), ElementsAre(3, 2));
  repository_.configure({{"m", folder_.path(), ModelConfig::kAll}});
  EXPECT_THAT(available(), ElementsAre(3, 2, 1));
  repository_.configure({{"m", folder_.path(), ModelConfig::kAll, {1, 4}}});
  EXPECT_THAT(available(), ElementsAre(1));
  EXPECT_THAT(telemetry_.text({}), HasSubstr("\nresnet_model_loads_total 3\n"));
  publish("4", model_);
  repository_.refresh();
  EXPECT_THAT(available(), ElementsAre(4, 1));
}

TEST_F(RepositoryTest, ARefusedConfigurationChangesNothingAndIsCheapToTryAgain) {
  publish("1", model_);
  publish("2", model_);
  repository_.configure({plain_});
  const ModelConfig older = {"m", folder_.path(), 1, {1}};
  for (int attempt = 0; attempt < 2; ++attempt)
    EXPECT_THAT(refusal({older, {"other", folder_ / "absent"}}), HasSubstr("no such folder"));
  EXPECT_THAT(telemetry_.text({}), HasSubstr("\nresnet_model_loads_total 2\n"));
  EXPECT_THAT(refusal({{"m", folder_.path(), 1, {}, {{"stable", 1}}}}),
              HasSubstr("label stable of m is for version 1"));
  EXPECT_THAT(refusal({{"m", folder_.path(), 1, {7}}}), HasSubstr("none of the specific versions"));
  EXPECT_THAT(repository_.statuses("m"), ElementsAre(FieldsAre(2, State::Available, "")));
}

TEST_F(RepositoryTest, TheStatusForgetsOldVersions) {
  publish("1", model_);
  repository_.configure({plain_});
  for (int version = 2; version <= 30; ++version) {
    publish(std::to_string(version), model_);
    repository_.refresh();
  }
  EXPECT_EQ(repository_.statuses("m").size(), 11);
  EXPECT_EQ(repository_.statuses("m").back().version, 20);
}

}  // namespace
}  // namespace resnet::serve
