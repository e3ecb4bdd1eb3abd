#include "serve/repository.h"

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

  const std::string model_ = read_file("tests/fixtures/version1/export/1/model.safetensors");
  const TempDir folder_;
  const Options options_ = {
      .model_base_path = folder_.path(), .max_batch_size = 1, .device = {.device = "cpu", .threads = 1}};
  Telemetry telemetry_;
};

TEST_F(RepositoryTest, ServesTheHighestVersionThatLoads) {
  publish("9", model_);
  publish("10", model_);
  publish("11", "damaged");
  const Repository repository(options_, telemetry_);
  EXPECT_EQ(repository.current()->version(), 10);
  EXPECT_THAT(repository.statuses(), ElementsAre(FieldsAre(11, State::End, HasSubstr("11/model.safetensors")),
                                                 FieldsAre(10, State::Available, "")));
}

TEST_F(RepositoryTest, ARequestKeepsItsVersionAcrossASwap) {
  publish("1", model_);
  Repository repository(options_, telemetry_);
  std::shared_ptr<Servable> in_use = repository.current();
  const std::weak_ptr<Servable> first = in_use;
  publish("2", model_);
  repository.refresh();
  EXPECT_EQ(repository.current()->version(), 2);
  const Tensor image(DType::F32, {in_use->model().preprocessing.shape().values()});
  EXPECT_EQ(in_use->run({image}).at(0).logits, repository.current()->run({image}).at(0).logits);

  in_use.reset();
  repository.refresh();
  EXPECT_TRUE(first.expired());
}

TEST_F(RepositoryTest, AFailedVersionIsTriedAgainOnlyOnceItChanges) {
  publish("1", model_);
  publish("2", "damaged");
  Repository repository(options_, telemetry_);
  repository.refresh();
  EXPECT_THAT(telemetry_.text(1, 0), HasSubstr("\nresnet_model_load_failures_total 1\n"));
  publish("2", model_);
  repository.refresh();
  EXPECT_EQ(repository.current()->version(), 2);
}

TEST_F(RepositoryTest, DoesNotStartWithoutAVersionThatLoads) {
  const auto start = [&] { const Repository repository(options_, telemetry_); };
  EXPECT_THAT(error_of(start), HasSubstr("holds no numbered version"));
  publish("1", "damaged");
  EXPECT_THAT(error_of(start), HasSubstr("none of its versions loads"));
}

}  // namespace
}  // namespace resnet::serve
