// Models whose record lists only the lowest 32 keys of their training images.
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>

#include "core/context.h"
#include "data/provenance.h"
#include "data/scored_data.h"
#include "support/errors.h"
#include "support/files.h"

namespace resnet {
namespace {

using testing::Not;

class SampledRecord : public testing::Test {
 protected:
  SampledRecord() {
    constexpr int kImages = 120, kValidationImages = 10;
    for (int number = 0; number < kImages; ++number) {
      const char* split = number < kValidationImages ? "val" : "train";
      folder_.write(fmt::format("{}/{}/{}.pgm", split, number % 2 == 0 ? "ash" : "oak", number),
                    fmt::format("P5 2 2 255 {:04}", number));
    }
    options_.data_dir = folder_.path();
    trained_ = open_training_data(options_);
    model_ = {.class_names = trained_.class_names,
              .record = fmt::format(R"({{"sample":[{}],"validation_fraction":0,"version":1}})",
                                    fmt::join(parse_provenance(trained_.record).trained.sample(), ",")),
              .is_on_own_data = true,
              .training_fingerprint = trained_.fingerprint};
  }

  /// The training image with the highest key, and where it would be among the validation images.
  std::pair<std::string, std::string> unlisted_image() const {
    const std::vector<uint64_t>& keys = trained_.train.keys;
    return {trained_.train.name(std::ranges::max_element(keys) - keys.begin()),
            folder_.path() + "/val/ash/stray.pgm"};
  }

  std::string notices_of_evaluation() {
    notices_.clear();
    open_evaluation_data(options_, model_, Split::Validation);
    return notices_;
  }

  TempDir folder_;
  TempDir cache_;
  std::string notices_;
  ContextScope scope_{{.on_notice = [this](Severity, std::string_view line) { notices_ += line; },
                       .cache_dir = cache_.path()}};
  DataOptions options_;
  Dataset trained_;
  ScoredModel model_;
};

TEST_F(SampledRecord, UnchangedDataRaisesNoDoubt) {
  EXPECT_THAT(notices_of_evaluation(), testing::AllOf(Not(HasSubstr("trained")), Not(HasSubstr("changed"))));
}

TEST_F(SampledRecord, ACopyOfAnUnlistedImageIsFoundInTheTrainingSplit) {
  const auto [from, to] = unlisted_image();
  std::filesystem::copy(from, to);
  EXPECT_THAT(notices_of_evaluation(), HasSubstr("1 of the 11 validation images are left out"));
}

TEST_F(SampledRecord, AnUnlistedImageThatChangedSidesIsNotScoredSilently) {
  const auto [from, to] = unlisted_image();
  std::filesystem::rename(from, to);
  EXPECT_THAT(notices_of_evaluation(),
              testing::AllOf(HasSubstr("training data has changed"), HasSubstr("may have been trained on")));

  const Dataset resumed =
      open_training_data(options_, {model_.record, /*is_resumed=*/true, model_.training_fingerprint});
  model_.record = resumed.record;
  model_.training_fingerprint = resumed.fingerprint;
  EXPECT_THAT(notices_of_evaluation(), HasSubstr("may have been trained on"));
}

TEST_F(SampledRecord, ResumingOnUnchangedDataListsEveryImage) {
  const Dataset resumed =
      open_training_data(options_, {model_.record, /*is_resumed=*/true, model_.training_fingerprint});
  EXPECT_EQ(resumed.record, trained_.record);
}

TEST_F(SampledRecord, WithoutAFingerprintTheDoubtIsStated) {
  model_.training_fingerprint.clear();
  EXPECT_THAT(notices_of_evaluation(), HasSubstr("lists only 32 of its training images"));
}

}  // namespace
}  // namespace resnet
